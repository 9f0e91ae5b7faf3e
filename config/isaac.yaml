# For camera:=isaac (Isaac Sim's ROS 2 camera helpers).
/**:
  ros__parameters:
    sensor:
      min_depth_m: 0.1
      max_depth_m: 10.0
      readout_s: 0.0  # both images are drawn at one instant
      depth_offset_s: 0.0
