"""Online Gaussian SLAM for RGB-D cameras."""
