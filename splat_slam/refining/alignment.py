"""Where each photograph was taken, how the camera moved, and how its shutter works, from what the map shows there."""

from dataclasses import dataclass, field

import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import SensorSettings
from splat_slam.geometry.pose import from_twist
from splat_slam.map.photos import Photo, PhotoSet
from splat_slam.refining.shutter import flow_jacobian, nearing_jacobian
from splat_slam.sensor.motion import Motion, Timing
from splat_slam.sensor.rectify import IdealImage
from splat_slam.sensor.surface import depth_tolerance
from splat_slam.splats.cpu.layout import ALPHA_PLANE, DEPTH_PLANE

SAMPLES, WORTH = 6000, 600  # pixels, and how many independent ones they count as
BORDER, SOLID_ALPHA = 8, 0.8
COLOR_NOISE, DEPTH_NOISE = 0.02, 0.3  # the second in depth tolerances
MOVE_SIGMA, TURN_SIGMA = 0.003, 0.01  # in scene depths, and in radians
SPEED_SIGMA = 0.05  # the same, each second
SHUTTER_SIGMAS = np.array([0.003, 0.003, 0.02**2])
FIRST_EXPOSURE_S, MAX_EXPOSURE_S, MAX_TIMING_S = 0.01, 0.1, 0.1
POSE, VELOCITY, OWN, SHARED = slice(0, 6), slice(6, 12), slice(0, 12), slice(12, 15)


@dataclass
class Shot:
    """What has been learnt about one photograph."""

    photo: Photo
    gain: Array = field(default_factory=lambda: np.ones(3, np.float32))
    """[3]: its exposure, relative to the map's colours."""
    correction: Array = field(default_factory=lambda: np.zeros(12))
    """Two twists in the camera's frame: of its pose, and of its velocity."""
    depth_delay_s: float = 0.0
    mask: Array | None = None
    """Where it shows what has changed since."""

    @property
    def T_world_camera(self) -> Pose:
        return self.photo.T_world_camera @ from_twist(self.correction[POSE])

    @property
    def velocity(self) -> Array:
        return self.photo.motion.velocity + self.correction[VELOCITY]


@dataclass
class Shutter:
    """What all the photographs share."""

    timing: Timing
    is_free: Array
    """For the two of `timing`, and for the exposure time."""
    exposure_s: float = FIRST_EXPOSURE_S
    information: Array = field(default_factory=lambda: SHUTTER_SIGMAS**-2.0)

    @staticmethod
    def of(photos: PhotoSet, sensor: SensorSettings) -> "Shutter":
        """What the settings give is kept, and the rest starts from the tracker's last estimate."""
        given, tracked = (sensor.readout_s, sensor.depth_offset_s), photos.photos[-1].motion.timing
        timing = Timing(*(estimate if value is None else value for value, estimate in zip(given, tracked)))
        return Shutter(timing, np.array([value is None for value in given] + [True]))

    def motion(self, velocity: Array) -> Motion:
        return Motion(velocity, self.timing)


class Aligner:
    def __init__(self, depth_m: float, shot_count: int, random: np.random.Generator) -> None:
        """`depth_m` is the typical distance of what the photographs show."""
        sigmas = np.repeat([MOVE_SIGMA * depth_m, TURN_SIGMA, SPEED_SIGMA * depth_m, SPEED_SIGMA], 3)
        self._prior, self._memory, self._random = sigmas**-2.0, 1 - 1 / max(shot_count, 20), random

    def improve(self, shot: Shot, shutter: Shutter, planes: Array, image: IdealImage, share: float) -> None:
        """A `share` of one Gauss-Newton step, from a render that was smeared as the photograph is."""
        jacobian, residuals = _linearize(shot, shutter, planes, image, self._random)
        weighted = jacobian * (WORTH / SAMPLES / (1 + residuals**2))
        normal, pull = (weighted @ jacobian.T).astype(float), (weighted @ residuals).astype(float)
        own = slice(0, 12 if shot.photo.motion.velocity.any() else 6)
        prior = self._prior[own]
        step = np.linalg.solve(normal[own, own] + np.diag(prior), pull[own] - prior * shot.correction[own])
        shot.correction = shot.correction + share * np.pad(step, (0, OWN.stop - own.stop))

        shutter.information = self._memory * shutter.information + normal.diagonal()[SHARED]
        unexplained = (pull[SHARED] - normal[SHARED, POSE] @ step[POSE]) * shutter.is_free
        change = share * unexplained / (shutter.information + SHUTTER_SIGMAS**-2.0)
        shutter.timing = Timing(*(shutter.timing + change[:2]).clip(-MAX_TIMING_S, MAX_TIMING_S).tolist())
        shutter.exposure_s = float(np.clip(shutter.exposure_s**2 + change[2], 0, MAX_EXPOSURE_S**2) ** 0.5)


def _linearize(
    shot: Shot, shutter: Shutter, planes: Array, image: IdealImage, random: np.random.Generator
) -> tuple[Array, Array]:
    """Residuals of brightness and of depth at random pixels, in sigmas, and their Jacobian [15, N]."""
    camera, flat, velocity = image.camera, planes.reshape(len(planes), -1), shot.velocity.astype(np.float32)
    border = min(BORDER, camera.height // 4, camera.width // 4)
    u, v = (random.integers(border, side - border, SAMPLES) for side in (camera.width, camera.height))
    at = np.sort(v * camera.width + u)
    at = at[(flat[ALPHA_PLANE, at] > SOLID_ALPHA) & (image.inside.take(at) > 0)]
    v, u = np.array(np.divmod(at, camera.width), np.float32)

    def rendered(offset: Array | int) -> Array:
        *color, inverse_depth, alpha = flat.take(at + offset, axis=1)
        return np.array([shot.gain @ color / 3, inverse_depth]) / np.maximum(alpha, 1e-3)

    here, (right, left, below, above) = rendered(0), map(rendered, (1, -1, camera.width, -camera.width))
    flows, (*color, measured) = (
        flow_jacobian(camera, u, v, here[1]),
        image.planes.reshape(len(image.planes), -1)[: DEPTH_PLANE + 1].take(at, axis=1),
    )
    of_pose = ((left - right)[:, None] * flows[0] + (above - below)[:, None] * flows[1]) / 2
    of_pose[1] += here[1] * nearing_jacobian(camera, u, v, here[1])

    # A streak of length L adds L² / 24 of the picture's curvature along it.
    speed = np.hypot(*(flow := velocity @ flows)) + 1e-6
    du, dv = np.rint(flow / speed * np.clip(speed * shutter.exposure_s / 3, 1, border)).astype(int)
    along = dv * camera.width + du
    curvature = (rendered(along)[0] + rendered(-along)[0] - 2 * here[0]) / np.maximum(du * du + dv * dv, 1)

    place, drift = (v + 0.5) / camera.height - 0.5, velocity @ of_pose
    row_s, zero = place * shutter.timing.readout_s, np.zeros_like(place)
    depth_s = row_s + shot.depth_delay_s + shutter.timing.depth_offset_s
    of_color = (
        *of_pose[0],
        *of_pose[0] * row_s,
        drift[0] * place,
        zero,
        curvature * speed**2 / 24,
        sum(color) / 3 - here[0],
    )
    of_depth = *of_pose[1], *of_pose[1] * depth_s, drift[1] * place, drift[1], zero, measured - here[1]
    tolerance = depth_tolerance(here[1])
    is_smooth = (measured > 0) & (np.abs(left - right)[1] + np.abs(above - below)[1] < tolerance)
    rows = np.hstack(
        [
            np.array(of_color, np.float32) / COLOR_NOISE,
            np.array(of_depth, np.float32) * (is_smooth / (DEPTH_NOISE * tolerance)),
        ]
    )
    return rows[:-1], rows[-1]
