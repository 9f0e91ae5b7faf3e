# For camera:=azure_kinect (its driver's default is 5 Hz; start it with fps:=30).
/**:
  ros__parameters:
    input:
      axes: optical  # rgb_camera_link looks along z, though its name does not say so
    sensor:
      min_depth_m: 0.25
      max_depth_m: 5.5
