# The settings that people change most, at their defaults. Copy this file and pass it as params_file:=FILE.
# docs/settings.md lists them all. Every node accepts every setting, and refuses to start on one that it does not know.
/**:
  ros__parameters:
    device: auto  # auto, cpu or cuda
    base_frame: ""  # a robot sets base_link; empty: the root of the camera's static TF tree
    map_frame: map
    odom_frame: odom
    frame_prefix: ""
    tf_mode: both  # map_to_odom where the robot has odometry of its own; none; external
    map_folder: ""  # empty: splat_slam in ROS's home folder
    autosave_s: 30.0
    update_mb_per_s: 8.0  # lower it on a slow link
    cloud_voxel_m: 0.02
    input:
      max_pair_gap_s: 0.02
    sensor:
      min_depth_m: 0.1
      max_depth_m: 8.0
    tracking:
      pixels: 76800  # fewer for a slow computer
    view:
      width: 640
      height: 360
      rate_hz: 15.0
      jpeg_quality: 70
