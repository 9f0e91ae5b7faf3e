"""The memory layouts that the CPU rasteriser's kernels share.

An image is cut into tiles of 8x8 blocks, and a block is 4x4 pixels, one in each lane. A splat is a projected
Gaussian, and an entry is one splat in one tile.
"""

from splat_slam.kernels.lanes import BLOCK_SIDE

TILE_BLOCKS = 8
TILE_SIDE = TILE_BLOCKS * BLOCK_SIDE

# A splat is one cache line. At an offset (du, dv) from its centre (U, V):
#   alpha         = OPACITY · exp(-(CONIC_UU du² + CONIC_VV dv²) / 2 - CONIC_UV du dv)
#   inverse depth = INVERSE_DEPTH + SLOPE_U du + SLOPE_V dv
# It draws nothing in a block whose centre is past RADIUS_U or RADIUS_V, or has du and dv that make the bracket of
# the exponent, times -2, more than REACH2.
U, V, CONIC_UU, CONIC_UV, CONIC_VV, OPACITY, INVERSE_DEPTH, SLOPE_U, SLOPE_V, RED, GREEN, BLUE = range(12)
RADIUS_U, RADIUS_V, REACH2 = range(12, 15)
BLOCK_RADIUS = (BLOCK_SIDE - 1) / 2

# Rows that hold, for each splat, its depth and the rectangle of tiles that it reaches. A depth of 0 is out of view.
DEPTH, LEFT, TOP, COLUMN_COUNT, ROW_COUNT = range(FOOTPRINT_ROWS := 5)

# The planes of an image. The first three are the colour.
DEPTH_PLANE, ALPHA_PLANE, PLANES = 3, 4, 5
