"""The radiance field, and the forward pass that training and drawing share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.camera import Camera, Pinhole
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.map.view import View, lens_for
from splat_slam.nerf.compositing import CHANNELS, COLOR, OPACITY, SPENT, Blend
from splat_slam.nerf.encoding import DIRECTION_INPUTS, POSITION_INPUTS, encode_directions, encode_positions
from splat_slam.nerf.network import Activations, Network
from splat_slam.nerf.region import Region
from splat_slam.nerf.sampling import Rays, Sampler, directions_through, inverse_distance_at
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE, PLANES

DENSITY_SHAPE, COLOR_SHAPE = (POSITION_INPUTS, CHANNELS), (CHANNELS + DIRECTION_INPUTS, CHANNELS)
"""The networks' inputs and outputs."""
RAYS_PER_CALL, SAMPLES_PER_ROUND, MIN_QUOTA = 512, 2048, 4
HAZE = 0.2
"""Training makes all that the photos show opaque, so a ray with less opacity met nothing that they show."""


class Round(NamedTuple):
    """The next few samples of the rays that still had light."""

    samples: Array
    density: Activations
    notes: Array


class Trace(NamedTuple):
    color: Array
    """[R, 3], times the opacity."""
    blend: Blend
    shading: Activations
    rounds: list[Round]


@dataclass(frozen=True)
class Field:
    camera: Camera
    """That of the first photo."""
    region: Region
    chances: Array
    """uint8 [X, Y, Z]: the coarse grid. It is 0 where there is nothing, and where no photo looked."""
    table: Array
    """float32: the hash grid."""
    density: Network
    """From a position to its density, its plain colour and its features."""
    color: Network
    """From a ray's blended features and its direction to what the direction adds to its colour."""

    def view(self, T_world_camera: Pose, camera: Camera, with_normals: bool = False, workers: Workers = SERIAL) -> View:
        """The field through the camera's lens. Any number of threads may call this at once."""
        lens = lens_for(camera)
        planes = np.empty((PLANES, lens.pinhole.height, lens.pinhole.width), np.float32)
        flat = planes.reshape(PLANES, -1)
        workers.run(self._draw, lens.pinhole.area, RAYS_PER_CALL, T_world_camera, lens.pinhole, flat)
        view = lens.view(planes, np.ones(3), workers)
        return replace(view, normals=lens.normals(planes)) if with_normals else view

    def trace(self, rays: Rays, least_chance: float = 0.0) -> Trace:
        """Samples come in rounds, so that few are spent behind a surface."""
        sampler, blend = Sampler(self.region, self.chances, rays, least_chance), Blend(len(rays.phases))
        rounds = []
        while len(lit := np.flatnonzero(blend.light >= SPENT)):
            samples = sampler.take(lit, max(MIN_QUOTA, SAMPLES_PER_ROUND // len(lit)))
            if not len(samples):
                break
            density = self.density.forward(encode_positions(samples, self.table))
            rounds.append(Round(samples, density, blend.add(samples, density.outputs)))
        shading = self.color.forward(np.hstack([blend.sums, encode_directions(rays.directions)]))
        color = blend.sums[:, COLOR] + blend.sums[:, OPACITY, None] * shading.outputs[:, COLOR]
        return Trace(color, blend, shading, rounds)

    def _draw(self, first: int, end: int, T_world_camera: Pose, pinhole: Pinhole, planes: Array) -> None:
        origin = self.region.from_world(T_world_camera[:3, 3]).astype(np.float32)
        for start in range(first, end, RAYS_PER_CALL):
            part = slice(start, min(start + RAYS_PER_CALL, end))
            directions, stretch = directions_through(np.arange(part.start, part.stop), pinhole, T_world_camera)
            origins, phases = np.tile(origin, (len(stretch), 1)), np.full(len(stretch), 0.5, np.float32)
            color, blend, *_ = self.trace(Rays(origins, directions, phases))
            opacity, nearness = 1 - blend.light, inverse_distance_at(blend.surfaces)
            # Far outside the box, one cell spans many directions that no photo showed. Depth would call them free.
            reach = np.abs(origin * nearness[:, None] + directions) / self.region.sides
            inverse_distance = nearness * (2 * reach.max(axis=1) < nearness) / self.region.unit_m
            planes[:DEPTH_PLANE, part], planes[ALPHA_PLANE, part] = color.T, opacity
            planes[DEPTH_PLANE, part] = opacity * stretch * inverse_distance
            planes[:, part] *= opacity > HAZE
