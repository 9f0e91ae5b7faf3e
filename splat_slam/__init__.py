"""Online Gaussian SLAM for RGB-D cameras."""

from pkgutil import extend_path

# The generated `msg` and `srv` are in the ROS install folder, which a checkout earlier on the path would hide.
__path__ = extend_path(__path__, __name__)
