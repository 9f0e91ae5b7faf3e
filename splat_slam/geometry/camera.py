"""Ideal and real cameras. As in ROS and OpenCV, the centre of the first pixel is (0, 0)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.errors import InputError

MIN_SIDE_PX, MAX_SIDE_PX = 16, 8192
MAX_PIXELS = 2**24  # the kernels index pixels with float32
MAX_RAY_SLOPE = math.tan(math.radians(60))  # a pinhole image of a wider lens is mostly stretched rim
MAX_CENTRE_OFFSET = 0.2  # of the image's size
MIN_FOCAL, MAX_FOCAL = 0.01, 1000  # in image widths: a view of 178°, and one of 0.06°
UNDISTORT_UNTIL = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.005  # iterations, pixels
POLYNOMIAL_COUNTS = (0, 4, 5, 8, 12, 14)
COEFFICIENT_COUNTS = {"plumb_bob": POLYNOMIAL_COUNTS, "rational_polynomial": POLYNOMIAL_COUNTS, "equidistant": (4,)}
OTHER_NAMES = {
    **dict.fromkeys(("", "none", "pinhole", "radtan", "brown conrady"), "plumb_bob"),
    **dict.fromkeys(("fisheye", "kannala brandt4", "kannala_brandt"), "equidistant"),
}


def check_size(width: int, height: int, least: int = 1) -> None:
    if not all(least <= side <= MAX_SIDE_PX for side in (width, height)):
        raise InputError(f"the image size is {width}x{height}; the limits of a side are {least} to {MAX_SIDE_PX}")
    if width * height > MAX_PIXELS:
        raise InputError(f"the image size is {width}x{height}; the limit is {MAX_PIXELS:,} pixels")


@dataclass(frozen=True)
class Pinhole:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def K(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def intrinsics(self) -> Array:
        """float32 (fx, fy, cx, cy), as the kernels take them."""
        return np.array([self.fx, self.fy, self.cx, self.cy], np.float32)

    def scaled(self, scale: float) -> Pinhole:
        """The same view with `scale` times as many pixels along each side."""
        cx, cy = (self.cx + 0.5) * scale - 0.5, (self.cy + 0.5) * scale - 0.5
        return Pinhole(round(self.width * scale), round(self.height * scale), self.fx * scale, self.fy * scale, cx, cy)

    def shifted(self, du: float, dv: float) -> Pinhole:
        """The camera whose pixel (0, 0) looks where this one's (du, dv) does."""
        return replace(self, cx=self.cx - du, cy=self.cy - dv)

    def pixels(self) -> Array:
        """Every pixel's (u, v): [H, W, 2]."""
        return np.dstack(np.meshgrid(np.arange(self.width, dtype=float), np.arange(self.height, dtype=float)))

    def rays(self, pixels: Array) -> Array:
        """Directions [..., 3] with z = 1 through pixels [..., 2]."""
        slopes = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.concatenate([slopes, np.ones_like(slopes[..., :1])], axis=-1)

    def project(self, rays: Array) -> Array:
        return rays[..., :2] / rays[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)


@dataclass(frozen=True)
class Camera:
    """A pinhole behind a lens, with the lens models of ROS's CameraInfo."""

    pinhole: Pinhole
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        p = self.pinhole
        check_size(p.width, p.height, MIN_SIDE_PX)
        if not np.isfinite([p.fx, p.fy, p.cx, p.cy, *self.distortion]).all():
            raise InputError("the calibration holds a number that is not finite")
        if min(p.fx, p.fy) <= 0:
            raise InputError(f"the focal lengths are {p.fx:g} and {p.fy:g}; both must be positive")
        if max(abs(p.cx / p.width - 0.5), abs(p.cy / p.height - 0.5)) > MAX_CENTRE_OFFSET:
            raise InputError(
                f"the principal point ({p.cx:g}, {p.cy:g}) is far from the centre of a {p.width}x{p.height} image; "
                "the camera matrix seems to be for another image size"
            )
        if not all(MIN_FOCAL <= focal / p.width <= MAX_FOCAL for focal in (p.fx, p.fy)):
            raise InputError(f"the focal lengths {p.fx:g} and {p.fy:g} are not in pixels of an image {p.width} wide")
        if self.model not in COEFFICIENT_COUNTS:
            raise InputError(f"unknown lens model {self.model!r}; use one of {', '.join(COEFFICIENT_COUNTS)}")
        if len(self.distortion) not in (counts := COEFFICIENT_COUNTS[self.model]):
            allowed = " or ".join(map(str, counts))
            raise InputError(f"the lens model {self.model} takes {allowed} coefficients, not {len(self.distortion)}")

    @staticmethod
    def from_matrix(
        width: int, height: int, K: Sequence[float], model: str | None, distortion: Sequence[float]
    ) -> Camera:
        """From the fields of a CameraInfo."""
        if len(K) != 9:
            raise InputError(f"the camera matrix has {len(K)} numbers, not 9")
        if any(K[index] for index in (3, 6, 7)):
            raise InputError("the camera matrix must read [fx, 0, cx, 0, fy, cy, 0, 0, 1], row by row")
        fx, _, cx, _, fy, cy = map(float, K[:6])
        model, coefficients = OTHER_NAMES.get((model or "").lower(), model or ""), tuple(map(float, distortion))
        if model == "equidistant" and not any(coefficients[4:]):  # some drivers always send five or more
            coefficients = coefficients[:4]
        elif model not in COEFFICIENT_COUNTS and not any(coefficients) and "conrady" in model.lower():
            model = "plumb_bob"
        return Camera(Pinhole(width, height, fx, fy, cx, cy), model, coefficients)

    @property
    def is_ideal(self) -> bool:
        return self.model != "equidistant" and not any(self.distortion)

    def resized(self, width: int, height: int) -> Camera:
        """This calibration for a scaled copy of its images."""
        if (width, height) == (self.pinhole.width, self.pinhole.height):
            return self
        pinhole = self.pinhole.scaled(width / self.pinhole.width)
        if pinhole.height != height:
            raise InputError(
                f"the calibration is for {self.pinhole.width}x{self.pinhole.height} images, but these are "
                f"{width}x{height}, which is not a plain scaling of that"
            )
        return replace(self, pinhole=pinhole)

    def project(self, rays: Array) -> Array:
        """The pixels [..., 2] that directions [..., 3] land on."""
        if self.is_ideal:
            return self.pinhole.project(rays)
        lens = cv2.fisheye if self.model == "equidistant" else cv2
        origin = np.zeros(3)
        pixels = lens.projectPoints(rays.reshape(-1, 1, 3), origin, origin, self.pinhole.K, np.array(self.distortion))
        return pixels[0].reshape(*rays.shape[:-1], 2)

    def rays(self, pixels: Array) -> Array:
        """The inverse of `project`, with z = 1."""
        if self.is_ideal:
            return self.pinhole.rays(pixels)
        points, K, distortion = pixels.reshape(-1, 1, 2), self.pinhole.K, np.array(self.distortion)
        if self.model == "equidistant":
            ideal = cv2.fisheye.undistortPoints(points, K, distortion, P=K)
        else:
            ideal = cv2.undistortImagePoints(points, K, distortion, None, UNDISTORT_UNTIL)
        return self.pinhole.rays(ideal.reshape(pixels.shape))

    def pixels_in(self, ideal: Pinhole) -> Array:
        """Where each of this camera's pixels lies in an ideal camera's image: float32 [H, W, 2], for cv2.remap."""
        return ideal.project(self.rays(self.pinhole.pixels())).astype(np.float32)

    def pixels_of(self, ideal: Pinhole) -> Array:
        """The other way: where each of an ideal camera's pixels lies in this one's image, as float32 [2, H, W]."""
        lens = cv2.fisheye if self.model == "equidistant" else cv2
        given = self.pinhole.K, np.array(self.distortion or (0.0,) * 4), np.eye(3)
        return np.array(lens.initUndistortRectifyMap(*given, ideal.K, (ideal.width, ideal.height), cv2.CV_32FC1))

    def covering_pinhole(self) -> Pinhole:
        """An ideal camera with the same focal length that sees what this one sees, up to 60° off the axis."""
        p = self.pinhole
        if self.is_ideal:
            return p
        grid = np.dstack(np.meshgrid(np.linspace(0, p.width - 1, 33), np.linspace(0, p.height - 1, 33)))
        rays = self.rays(grid)
        if not np.median(np.abs(self.project(rays) - grid)) < 1:
            raise InputError(f"the lens coefficients {list(self.distortion)} fold the image over itself")
        ideal = p.project(np.nan_to_num(rays).clip(-MAX_RAY_SLOPE, MAX_RAY_SLOPE)).reshape(-1, 2)
        low, high = np.floor(ideal.min(axis=0)), np.ceil(ideal.max(axis=0))
        width, height = (high - low + 1).astype(int).tolist()
        return replace(p.shifted(*low.tolist()), width=width, height=height)
