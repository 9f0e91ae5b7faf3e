# For camera:=zed (start the driver with publish_tf:=false, or it owns map -> odom).
/**:
  ros__parameters:
    sensor:
      min_depth_m: 0.3
      max_depth_m: 8.0  # for a 12 cm baseline; a ZED Mini has half of that
