# Gaussians that lie close together, in the frame of one anchor.

uint32 id
uint64 version      # the sequence number of the update that last changed it
uint32 anchor_id
float64[6] bounds   # the low and the high corner of a box around them
uint8 degree        # of the spherical harmonics, 0 to 3
bool is_guess       # no depth was measured there, so they count only for colour
uint8[] data        # 11 + 3 (degree + 1)^2 rows of little-endian float32; empty in a manifest
