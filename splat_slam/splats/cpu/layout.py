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
# LEFT to BOTTOM are the first and last blocks that it reaches.
U, V, CONIC_UU, CONIC_UV, CONIC_VV, OPACITY, INVERSE_DEPTH, SLOPE_U, SLOPE_V, RED, GREEN, BLUE = range(12)
LEFT, RIGHT, TOP, BOTTOM = range(12, 16)

# The planes of an image. The first three are the colour.
DEPTH_PLANE, ALPHA_PLANE, PLANES = 3, 4, 5
