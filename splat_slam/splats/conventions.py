"""The constants of gsplat 1.5.3's image formation, which every back end follows."""

NEAR_M = 0.01
"""A Gaussian whose centre is closer than this is not drawn."""

FILTER_PX2 = 0.3
"""Added to the projected covariance, so that no splat is much thinner than a pixel."""

JACOBIAN_MARGIN = 0.15
"""The projection is linearised no further outside the image than this share of its size."""

MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999

MIN_TRANSMITTANCE = 1e-4
"""A pixel stops before the splat that would leave it this little light."""

PIXEL_CENTRE = 0.5
"""gsplat samples pixel i at i + 0.5, so it takes a principal point this much larger than ROS and OpenCV do."""
