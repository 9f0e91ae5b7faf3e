"""Alpha blending of sorted splats, and its gradient.

Both go splat by splat, front to back, over the blocks that a splat reaches, while the tile's pixels stay in the
first-level cache. Images are [PLANES, H, W], with sides that are whole blocks.
"""

import math

from splat_slam.arrays import Array
from splat_slam.kernels.compiler import helper, kernel
from splat_slam.kernels.lanes import (
    BLOCK_SIDE,
    WIDTH,
    Lanes,
    absolute,
    align_stack,
    any_lane,
    floor,
    lane_bits,
    lane_numbers,
    load,
    load_block,
    lowest_set_bit,
    minimum,
    prefetch,
    spread,
    store,
    store_block,
    totals,
    where,
)
from splat_slam.kernels.maths import LOG2_E, Vector, add, add_scaled, dot, scale, scaled_exp2, vector_at
from splat_slam.kernels.memory import aligned_zeros
from splat_slam.splats.conventions import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from splat_slam.splats.cpu.layout import (
    ALPHA_PLANE,
    BLOCK_RADIUS,
    CONIC_UU,
    DEPTH_PLANE,
    INVERSE_DEPTH,
    OPACITY,
    PLANES,
    RADIUS_U,
    RADIUS_V,
    REACH2,
    RED,
    TILE_BLOCKS,
    U,
    V,
)
from splat_slam.splats.cpu.tiles import ENTRY_MASK, sort_entries

PREFETCH_AHEAD, TEST_AHEAD = 12, 2
BLOCKS = TILE_BLOCKS * TILE_BLOCKS
EVERY_ROW = 0x0101010101010101

# A block's state, in floats from its start. First come four planes: sums going forward, and gradients going back.
# LIGHT is the transmittance, negated once the pixel has stopped. REST is what later splats add to the loss.
GREEN_AT, BLUE_AT, DEPTH_AT, LIGHT, REST, PIXEL_U, PIXEL_V = (WIDTH * slot for slot in range(1, 8))
STATE = 9 * WIDTH  # with 8, the rows of a tile would be 4096 bytes apart, which processors mistake for each other


@helper
def _tile_origin(tile: int, image: Array) -> tuple[int, int]:
    """In blocks."""
    columns = -(-image.shape[2] // (BLOCK_SIDE * TILE_BLOCKS))
    return tile % columns * TILE_BLOCKS, tile // columns * TILE_BLOCKS


@helper
def _blocks_of_image(image: Array, x: int, y: int) -> int:
    """One bit for each block of a tile that lies in the image."""
    columns, rows = (
        min(image.shape[2] // BLOCK_SIDE - x, TILE_BLOCKS),
        min(image.shape[1] // BLOCK_SIDE - y, TILE_BLOCKS),
    )
    return ((1 << columns) - 1) * (EVERY_ROW >> TILE_BLOCKS * (TILE_BLOCKS - rows))


@helper
def _blocks_of_splat(splat: Array, x: int, y: int) -> int:
    """And for each that a splat may draw in, tested two rows at a time."""
    row = floor(lane_numbers() * (1 / TILE_BLOCKS))
    du = (lane_numbers() - row * TILE_BLOCKS + x) * BLOCK_SIDE + BLOCK_RADIUS - splat[U]
    dv, (uu, uv, vv) = (row + y) * BLOCK_SIDE + BLOCK_RADIUS - splat[V], vector_at(splat, CONIC_UU)
    room, tilt = where(absolute(du) <= splat[RADIUS_U], splat[REACH2] - uu * du * du, -math.inf), 2.0 * uv * du
    blocks = 0
    for shift in range(0, BLOCKS, WIDTH):
        blocks |= lane_bits((dv * (tilt + vv * dv) <= room) & (absolute(dv) <= splat[RADIUS_V])) << shift
        dv += WIDTH // TILE_BLOCKS * BLOCK_SIDE
    return blocks


@helper
def _corner(block: int, x: int, y: int) -> tuple[int, int]:
    return (x + block % TILE_BLOCKS) * BLOCK_SIDE, (y + block // TILE_BLOCKS) * BLOCK_SIDE


@helper
def _start_tile(state: Array, x: int, y: int) -> None:
    row = floor(lane_numbers() * (1 / BLOCK_SIDE))
    for block in range(BLOCKS):
        u, v = _corner(block, x, y)
        store(state, block * STATE + LIGHT, 1.0)
        store(state, block * STATE + PIXEL_U, lane_numbers() - row * BLOCK_SIDE + u)
        store(state, block * STATE + PIXEL_V, row + v)


@helper
def _exponent(splat: Array) -> Vector:
    """Coefficients of du², du dv and dv² in the base-2 exponent."""
    uu, uv, vv = vector_at(splat, CONIC_UU)
    return uu * (-0.5 * LOG2_E), uv * -LOG2_E, vv * (-0.5 * LOG2_E)


@helper
def _cover(state: Array, at: int, centre: Vector, exponent: Vector) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Takes one splat's light from a block. Returns the offsets du and dv, its alpha, and its weight."""
    u, v, opacity = centre
    du, dv, light = load(state, at + PIXEL_U) - u, load(state, at + PIXEL_V) - v, load(state, at + LIGHT)
    alpha = minimum(scaled_exp2(opacity, du * (exponent[0] * du + exponent[1] * dv) + exponent[2] * dv * dv), MAX_ALPHA)
    weight = where(alpha >= MIN_ALPHA, alpha * light, 0.0)
    goes_on = light - weight > MIN_TRANSMITTANCE
    store(state, at + LIGHT, where(goes_on, light - weight, 0.0 - absolute(light)))
    return du, dv, alpha, where(goes_on, weight, 0.0)


@helper
def _still_open(state: Array, blocks: int) -> int:
    """Those of `blocks` in which some pixel has not stopped."""
    for block in range(BLOCKS):
        blocks &= ~(int(not any_lane(load(state, block * STATE + LIGHT) > 0.0)) << block)
    return blocks


@helper
def _draw(state: Array, splat: Array, blocks: int) -> int:
    centre, exponent = (spread(splat[U]), spread(splat[V]), spread(splat[OPACITY])), _exponent(splat)
    (red, green, blue), surface, marked = vector_at(splat, RED), vector_at(splat, INVERSE_DEPTH), 0
    while blocks:
        at, bit = lowest_set_bit(blocks) * STATE, blocks & -blocks
        blocks ^= bit
        light = load(state, at + LIGHT)
        du, dv, alpha, weight = _cover(state, at, centre, exponent)
        marked |= bit * any_lane((alpha >= MIN_ALPHA) & (light > 0.0))
        inverse_depth = surface[0] + surface[1] * du + surface[2] * dv
        store(state, at, load(state, at) + weight * red)
        store(state, at + GREEN_AT, load(state, at + GREEN_AT) + weight * green)
        store(state, at + BLUE_AT, load(state, at + BLUE_AT) + weight * blue)
        store(state, at + DEPTH_AT, load(state, at + DEPTH_AT) + weight * inverse_depth)
    return marked


@kernel
def blend(
    first: int,
    end: int,
    splats: Array,
    tile_start: Array,
    keys: Array,
    order: Array,
    drawn: Array,
    entry_splat: Array,
    image: Array,
) -> None:
    """Sorts some tiles into `order`, and draws them. `drawn` gets the blocks where each entry left a mark."""
    align_stack()
    state = aligned_zeros(BLOCKS * STATE)
    _, height, width = image.shape
    for tile in range(first, end):
        (x, y), start, stop = _tile_origin(tile, image), tile_start[tile], tile_start[tile + 1]
        sort_entries(keys[start:stop], entry_splat, order[start:stop])
        for place in range(start, min(start + TEST_AHEAD, stop)):
            drawn[place] = _blocks_of_splat(splats[order[place]], x, y)
        state[:] = 0
        _start_tile(state, x, y)
        open_blocks = inside = _blocks_of_image(image, x, y)
        for place in range(start, stop):
            prefetch(splats, order[min(place + PREFETCH_AHEAD, stop - 1)] * WIDTH)
            if place + TEST_AHEAD < stop:  # so that the loop over its blocks has its length in good time
                drawn[place + TEST_AHEAD] = _blocks_of_splat(splats[order[place + TEST_AHEAD]], x, y)
            if (place - start) % BLOCKS == BLOCKS - 1:
                open_blocks = _still_open(state, open_blocks)
            drawn[place] = _draw(state, splats[order[place]], drawn[place] & open_blocks)
        for block in range(BLOCKS):
            if inside >> block & 1:
                (u, v), at = _corner(block, x, y), block * STATE
                store(state, at + LIGHT, 1.0 - absolute(load(state, at + LIGHT)))
                for plane in range(PLANES):
                    store_block(image, (plane * height + v) * width + u, width, load(state, at + plane * WIDTH))


@helper
def _start_gradients(state: Array, x: int, y: int, image: Array, d_image: Array) -> None:
    _, height, width = image.shape
    inside = _blocks_of_image(image, x, y)
    for block in range(BLOCKS):
        if inside >> block & 1:
            (u, v), at = _corner(block, x, y), block * STATE
            corner = (ALPHA_PLANE * height + v) * width + u
            # alpha = 1 - light, so the light left at the end acts as a last splat.
            rest = load_block(d_image, corner, width) * (load_block(image, corner, width) - 1.0)
            for plane in range(DEPTH_PLANE + 1):
                corner = (plane * height + v) * width + u
                gradient = load_block(d_image, corner, width)
                store(state, at + plane * WIDTH, gradient)
                rest += gradient * load_block(image, corner, width)
            store(state, at + REST, rest)


@helper
def _splat_gradient(state: Array, splat: Array, blocks: int) -> Lanes:
    """The gradient of each of a splat's fields, over some blocks of one tile."""
    centre, exponent = (spread(splat[U]), spread(splat[V]), spread(splat[OPACITY])), _exponent(splat)
    color, surface = vector_at(splat, RED), vector_at(splat, INVERSE_DEPTH)
    zero = spread(0.0)
    d_color = d_surface = first_moments = second_moments = (zero, zero, zero)
    while blocks:
        at = lowest_set_bit(blocks) * STATE
        blocks &= blocks - 1
        du, dv, alpha, weight = _cover(state, at, centre, exponent)
        offsets = spread(1.0), du, dv
        d_pixel, d_depth = (
            (load(state, at), load(state, at + GREEN_AT), load(state, at + BLUE_AT)),
            load(state, at + DEPTH_AT),
        )
        own = weight * (dot(d_pixel, color) + d_depth * dot(surface, offsets))
        rest = load(state, at + REST) - own
        store(state, at + REST, rest)
        # The gradient of ln(alpha): the splat adds its own share, and dims all that lies behind it.
        d_log_alpha = where((weight > 0.0) & (alpha < MAX_ALPHA), own - rest * alpha / (1.0 - alpha), 0.0)
        d_color, d_surface = add_scaled(d_color, d_pixel, weight), add_scaled(d_surface, offsets, weight * d_depth)
        _, along_u, along_v = moments = scale(offsets, d_log_alpha)
        first_moments = add(first_moments, moments)
        second_moments = add(second_moments, (along_u * du, along_u * dv, along_v * dv))
    total, along_u, along_v = first_moments
    uu, uv, vv = vector_at(splat, CONIC_UU)
    d_u = uu * along_u + uv * along_v - surface[1] * d_surface[0]
    d_v = uv * along_u + vv * along_v - surface[2] * d_surface[0]
    d_conic = -0.5 * second_moments[0], 0.0 - second_moments[1], -0.5 * second_moments[2]
    return totals((d_u, d_v, *d_conic, total * (1 / splat[OPACITY]), *d_surface, *d_color))


@kernel
def blend_backward(
    first: int,
    end: int,
    splats: Array,
    tile_start: Array,
    keys: Array,
    order: Array,
    drawn: Array,
    image: Array,
    d_image: Array,
    entry_gradients: Array,
) -> None:
    """Fills entry_gradients [entries, 16], in the layout of a splat."""
    align_stack()
    state = aligned_zeros(BLOCKS * STATE)
    for tile in range(first, end):
        x, y = _tile_origin(tile, image)
        _start_tile(state, x, y)
        _start_gradients(state, x, y, image, d_image)
        for place in range(tile_start[tile], tile_start[tile + 1]):
            ahead = min(place + PREFETCH_AHEAD, len(order) - 1)
            prefetch(splats, order[ahead] * WIDTH)
            prefetch(entry_gradients, (keys[ahead] & ENTRY_MASK) * WIDTH)
            gradient = _splat_gradient(state, splats[order[place]], drawn[place]) if drawn[place] else spread(0.0)
            store(entry_gradients, (keys[place] & ENTRY_MASK) * WIDTH, gradient)
