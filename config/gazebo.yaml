# For camera:=gazebo (an rgbd_camera sensor, through ros_gz_bridge).
/**:
  ros__parameters:
    sensor:
      min_depth_m: 0.1
      max_depth_m: 10.0
      readout_s: 0.0  # both images are drawn at one instant
      depth_offset_s: 0.0
