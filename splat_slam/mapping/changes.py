"""What a new keyframe knows better than the map: where things have gone, and what it sees from much nearer."""

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import kernel
from splat_slam.kernels.imaging import is_inside, nearest_pixel, pixel_of
from splat_slam.kernels.lanes import WIDTH, absolute, any_lane, gather, lane_numbers, store_where, where
from splat_slam.kernels.maths import add, apply, read_row, read_vector, rotation_of, translation_of
from splat_slam.map.view import SURFACE_ALPHA
from splat_slam.mapping.losses import CONFLICT_TOLERANCES
from splat_slam.mapping.optimizer import SEEDED_AT
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import depth_tolerance, free_space_limits
from splat_slam.splats.conventions import NEAR_M
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE
from splat_slam.splats.table import MEAN_ROW, OPACITY_ROW, Scene

SEEN_THROUGH_PENALTY = 2.5  # in logits, so that a depth image that misses something thin does not remove it
SEEN_THROUGH_MARGIN = 1.5  # in depth tolerances
FRINGE_TOLERANCES = 0.7
FATAL_PENALTY = 50.0
MUCH_NEARER = 0.5
FAR_NOISE = 0.005  # how far a reading at 1 m may be off; it grows with the square of the distance
CORE, RIM = np.ones((11, 11), np.uint8), np.ones((7, 7), np.uint8)  # anything smaller than a core may be a ragged edge


def conflicts(planes: Array, image: IdealImage, nearer_only: bool = False) -> Array:
    """A mask of the patches where a render has quite another surface than the keyframe, or only a nearer one."""
    alpha, measured = planes[ALPHA_PLANE], image.inverse_depth
    error = planes[DEPTH_PLANE] - measured * alpha
    error = (error if nearer_only else np.abs(error)) * ((measured > 0) & (alpha > SURFACE_ALPHA))
    tolerance = depth_tolerance(measured) * alpha
    cores = cv2.erode((error > CONFLICT_TOLERANCES * tolerance).view(np.uint8), CORE, borderValue=0).view(bool)
    if not cores.any():
        return cores
    # Where a thing met the floor or a wall, the difference dwindles.
    count, patches = cv2.connectedComponents(cv2.erode((error > FRINGE_TOLERANCES * tolerance).view(np.uint8), None))
    has_core = np.bincount(patches[cores], minlength=count) > 0
    return cv2.dilate((cores | (has_core[patches] & (patches > 0))).view(np.uint8), RIM).view(bool)


def fade(scene: Scene, image: IdealImage, gone: Array | None = None) -> list[int]:
    """Takes opacity from the Gaussians that the keyframe outdates. Returns which tables changed.

    Those that stand where it measured empty space lose some, or all if they are in the mask `gone`. Those that were
    seeded from far away lose all, because they are coarse and misplaced, and it can seed better ones.
    """
    if gone is None:
        limits = free_space_limits(image.inverse_depth, SEEN_THROUGH_MARGIN)
        penalties = np.full_like(limits, SEEN_THROUGH_PENALTY)
    else:
        nearest = cv2.dilate(image.inverse_depth, None)
        limits, penalties = nearest + FRINGE_TOLERANCES * depth_tolerance(nearest), FATAL_PENALTY * gone * (nearest > 0)
    images = np.array([image.inverse_depth, limits, penalties], np.float32), image.camera.intrinsics
    poses = scene.T_camera_table.astype(np.float32)
    return [number for number, table in enumerate(scene.tables) if _fade(table, poses[number], *images, MUCH_NEARER)]


@kernel
def _fade(table: Array, T: Array, images: Array, intrinsics: Array, nearer: float) -> bool:
    size, has_changed = images[0].size, False
    for at in range(0, table.shape[1], WIDTH):
        point = add(apply(rotation_of(T), read_vector(table, MEAN_ROW, at)), translation_of(T))
        (u, v), z = pixel_of(point, intrinsics), point[2]
        in_view = (lane_numbers() < table.shape[1] - at) & (z > NEAR_M) & is_inside(u, v, images)
        if any_lane(in_view):
            pixel, seeded_at = nearest_pixel(u, v, images)[0], read_row(table, len(table) + SEEDED_AT, at)
            is_on_surface = absolute(z - 1.0 / gather(images, pixel, 0)) < FAR_NOISE * seeded_at * seeded_at
            penalty = where(z * gather(images, pixel, size) < 1.0, gather(images, pixel, 2 * size), 0.0)
            penalty = where(is_on_surface & (z < nearer * seeded_at), FATAL_PENALTY, penalty)
            fades, logit = in_view & (penalty > 0.0), read_row(table, OPACITY_ROW, at)
            store_where(table, OPACITY_ROW * table.shape[1] + at, fades, logit - penalty)
            has_changed |= any_lane(fades)
    return has_changed
