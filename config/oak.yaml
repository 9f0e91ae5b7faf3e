# For camera:=oak (OAK-D).
/**:
  ros__parameters:
    sensor:
      min_depth_m: 0.4
      max_depth_m: 5.0  # stereo error grows with the square of the distance
