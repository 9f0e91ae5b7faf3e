# For camera:=realsense (D400 series).
/**:
  ros__parameters:
    sensor:
      min_depth_m: 0.3
      max_depth_m: 4.0  # stereo error grows with the square of the distance; a D455 can take 6.0
