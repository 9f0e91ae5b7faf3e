"""The colour and depth topics of each `camera:=` preset, as its driver names them by default.

Each calibration lies beside its images, where the tracker looks for it. A preset's settings are in config/NAME.yaml.
"""

CAMERAS = {
    "realsense": ("/camera/camera/color/image_raw", "/camera/camera/depth/image_rect_raw"),
    "zed": ("/zed/zed_node/rgb/color/rect/image", "/zed/zed_node/depth/depth_registered"),
    "orbbec": ("/camera/color/image_raw", "/camera/depth/image_raw"),
    "oak": ("/oak/rgb/image_rect", "/oak/stereo/image_raw"),
    "azure_kinect": ("/rgb/image_raw", "/depth_to_rgb/image_raw"),
    "gazebo": ("/rgbd_camera/image", "/rgbd_camera/depth_image"),
    "isaac": ("/rgb", "/depth"),
}
