# For camera:=orbbec (Gemini and Femto).
/**:
  ros__parameters:
    sensor:
      min_depth_m: 0.25
      max_depth_m: 5.0
