"""A rough pose from matched corners, for when the camera has moved too far for the alignment to find it."""

from functools import cached_property

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import from_twist, invert
from splat_slam.sensor.rectify import IdealImage

CORNERS = 800
MIN_MATCHES = 12
MAX_ERROR_PX = 3.0


class Features:
    def __init__(self, image: IdealImage) -> None:
        self._image = image

    @cached_property
    def _corners(self) -> tuple[Array, Array | None]:
        """Pixels [N, 2] and their descriptors. Most keyframes never need them."""
        detector = cv2.ORB_create(CORNERS, nlevels=4, edgeThreshold=15, patchSize=21, fastThreshold=7)
        corners, descriptors = detector.detectAndCompute(cv2.cvtColor(self._image.color, cv2.COLOR_RGB2GRAY), None)
        return np.array([corner.pt for corner in corners]), descriptors

    def locate(self, other: "Features") -> Pose | None:
        """The other image's pose in this one's frame."""
        (pixels, descriptors), (other_pixels, other_descriptors) = self._corners, other._corners
        if descriptors is None or other_descriptors is None:
            return None
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(descriptors, other_descriptors)
        pixels, other_pixels = pixels[[m.queryIdx for m in matches]], other_pixels[[m.trainIdx for m in matches]]
        u, v = np.rint(pixels).astype(int).T
        inverse_depth = self._image.inverse_depth[v, u]
        known = inverse_depth > 0
        if known.sum() < MIN_MATCHES:
            return None
        points = self._image.camera.rays(pixels[known]) / inverse_depth[known, None]
        search = {"iterationsCount": 500, "reprojectionError": MAX_ERROR_PX, "flags": cv2.SOLVEPNP_AP3P}
        found, turn, shift, inliers = cv2.solvePnPRansac(
            points, other_pixels[known], other._image.camera.K, None, **search
        )
        if not found or len(inliers) < MIN_MATCHES:
            return None
        return invert(from_twist(np.concatenate([shift, turn]).ravel()))
