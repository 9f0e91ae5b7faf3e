# One part of what changed in the map. A replica applies an update once it has every part.
# With a part_count of 0 this is a heartbeat, which only says where the map stands.

uint64 epoch                   # new at each reset or load; 0 from a mapper that has no map yet
uint64 sequence
uint32 part
uint32 part_count
uint32 last_keyframe_id        # every keyframe up to this one is in the map
uint32 last_saved_keyframe_id  # and up to this one, on disk
Chunk[] chunks

# In the first part only.
sensor_msgs/CameraInfo camera  # the input camera
uint32[] anchor_ids
float64[] anchor_transforms    # map from anchor: 4x4, row by row
uint32[] anchor_fragments      # 0 where the anchor's place in the map is known
uint32[] nearby_anchor_ids     # those whose chunks agree with the last keyframe
uint32[] removed_chunk_ids
float64[3] color_gain
