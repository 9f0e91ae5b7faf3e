# From the tracker to the mapper. Transforms are 4x4, row by row.

uint64 epoch                 # the map that this belongs to
uint32 id                    # 0: no keyframe, but the name of the map, or epoch 0, for a mapper that has none
uint32 oldest_held_id        # the tracker can send no earlier keyframe again

uint32 anchor_id
float64[16] anchor_from_camera
float64[36] covariance       # of a twist in the camera's frame: linear, then angular
uint8 source                 # 0: tracked; 1: given from outside; 2: guessed, at the start of a fragment
float64[16] map_from_anchor  # for a mapper that lacks the anchor
bool is_adrift               # and whether that is only a guess

sensor_msgs/CameraInfo camera  # with the colour stamp and the camera's frame
builtin_interfaces/Time depth_stamp
uint8[] color_jpeg
uint8[] depth_png
float64 depth_unit_m
float64 typical_depth_m
float64[6] velocity          # of the camera, in its own frame: linear, then angular
float64 readout_s
float64 depth_offset_s

# The frames tracked since the keyframe before.
int64[] frame_stamps_ns
uint32[] frame_anchor_ids
float64[] frame_transforms   # anchor from camera, 16 numbers each
