"""Surfaces: paint, wood, cloth. Their detail spans several texels, so that it does not shimmer."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from splat_slam.arrays import Array

Color = tuple[float, float, float]
"""RGB. Surfaces' colours are gamma-encoded, from 0 to 255."""

FINE_TEXEL_M, TEXEL_M, COARSE_TEXEL_M = 0.004, 0.006, 0.012
PLANK_WIDTH_M, PLANK_LENGTH_M = 0.14, (0.9, 1.7)
PLANK_JOINT_SHADE, TILE_JOINT_SHADE = 0.62, 0.86


@dataclass(frozen=True)
class Canvas:
    """One face to paint. Row 0 is the bottom."""

    columns: int
    rows: int
    texel_m: float
    rng: np.random.Generator

    def noise(self, width_m: float, height_m: float) -> Array:
        """Smooth float32 noise [rows, columns], of about unit size, with blobs of these dimensions."""
        cells = (int(self.rows * self.texel_m / height_m) + 2, int(self.columns * self.texel_m / width_m) + 2)
        coarse = self.rng.standard_normal(cells, np.float32)
        return cv2.resize(coarse, (self.columns, self.rows), interpolation=cv2.INTER_CUBIC)

    def coordinates_m(self) -> tuple[Array, Array]:
        """The texels' float32 offsets from the centre: x [1, columns] and y [rows, 1]."""
        x, y = ((np.arange(n, dtype=np.float32) - (n - 1) / 2) * self.texel_m for n in (self.columns, self.rows))
        return x[None], y[:, None]

    def filled(self, color: Color) -> Array:
        return tinted(np.ones((self.rows, self.columns), np.float32), color)


@dataclass(frozen=True)
class Material:
    paint: Callable[[Canvas], Array]
    """Draws a face's colours: float32 [rows, columns, 3]."""
    texel_m: float = TEXEL_M
    glow: float = 0.0
    """From 0, lit by the room, to 1, lit from within."""


def tinted(shade: Array, color: Color) -> Array:
    return cv2.merge([shade * float(channel) for channel in color])


def blend(image: Array, color: Color, cover: Array) -> None:
    """Paints `color` over an image. Cover [rows, columns] is clipped to the range from 0 to 1."""
    cover = np.broadcast_to(cover, image.shape[:2]).clip(0, 1).astype(np.float32)
    image[:] = cv2.blendLinear(tinted(np.ones_like(cover), color), image, cover, 1 - cover)


def pick(colors: tuple[Color, ...], rng: np.random.Generator) -> Color:
    return colors[rng.integers(len(colors))]


def plain(color: Color) -> Material:
    return Material(lambda canvas: canvas.filled(color), COARSE_TEXEL_M)


def lampshade(color: Color) -> Material:
    """Brightest at the height of the bulb."""

    def paint(canvas: Canvas) -> Array:
        y = canvas.coordinates_m()[1]
        return tinted(1.02 - 0.14 * (y / y.max()) ** 2 + 0.008 * canvas.noise(0.012, 0.1), color)

    return Material(paint, glow=0.7)


def plaster(color: Color) -> Material:
    def paint(canvas: Canvas) -> Array:
        return tinted(1 + 0.008 * canvas.noise(0.3, 0.3) + 0.008 * canvas.noise(0.05, 0.07), color)

    return Material(paint, COARSE_TEXEL_M)


def fabric(color: Color) -> Material:
    def paint(canvas: Canvas) -> Array:
        weave = canvas.noise(0.04, 0.012) + canvas.noise(0.012, 0.04)
        return tinted(1 + 0.016 * weave + 0.022 * canvas.noise(0.14, 0.1), color)

    return Material(paint)


def striped(color: Color, stripe: Color, period_m: float) -> Material:
    def paint(canvas: Canvas) -> Array:
        image = fabric(color).paint(canvas)
        blend(image, stripe, 2.5 * np.cos(2 * np.pi * canvas.coordinates_m()[0] / period_m) - 0.7)
        return image

    return Material(paint)


def checked(color: Color, stripe: Color, period_m: float) -> Material:
    def paint(canvas: Canvas) -> Array:
        image = striped(color, stripe, period_m).paint(canvas)
        blend(image, stripe, np.clip(2.5 * np.cos(2 * np.pi * canvas.coordinates_m()[1] / period_m) - 0.7, 0, 0.6))
        return image * (1 + 0.08 * canvas.noise(0.09, 0.09))[..., None]

    return Material(paint)


def wood(color: Color) -> Material:
    return Material(lambda canvas: tinted(_grain(canvas), color))


def planks(color: Color) -> Material:
    def paint(canvas: Canvas) -> Array:
        shade, rng = _grain(canvas), canvas.rng
        width = round(PLANK_WIDTH_M / canvas.texel_m)
        for row in range(0, canvas.rows, width):
            strip = shade[row : row + width]
            strip[:] = np.roll(strip, rng.integers(canvas.columns), axis=1)
            column = 0
            while column < canvas.columns:
                length = round(rng.uniform(*PLANK_LENGTH_M) * (1 if column else rng.uniform(0.2, 1)) / canvas.texel_m)
                strip[:, column : column + length] *= rng.uniform(0.87, 1.1)
                strip[:, column] *= PLANK_JOINT_SHADE
                column += length
            strip[0] *= PLANK_JOINT_SHADE
        return tinted(cv2.GaussianBlur(shade, (3, 3), 0.6), color)

    return Material(paint)


def tiles(color: Color, count: int, contrast: float) -> Material:
    """Mottled tiles, `count` along each side of a face."""

    def paint(canvas: Canvas) -> Array:
        shades = canvas.rng.uniform(-0.09, 0.09, (count, count)).astype(np.float32)
        shade = cv2.resize(shades, (canvas.columns, canvas.rows), interpolation=cv2.INTER_NEAREST)
        shade = 1 + contrast * (shade + 0.035 * canvas.noise(0.03, 0.03) + 0.025 * canvas.noise(0.12, 0.12))
        rows, columns = (np.linspace(0, size - 1, count + 1).astype(int) for size in shade.shape)
        shade[rows] *= TILE_JOINT_SHADE
        shade[:, columns] *= TILE_JOINT_SHADE
        return tinted(shade, color)

    return Material(paint, COARSE_TEXEL_M)


def _grain(canvas: Canvas) -> Array:
    """Growth rings and fibres that run along the longer side."""
    step = 1 if canvas.columns >= canvas.rows else -1
    rings = np.sin(5 * canvas.noise(*(0.9, 0.09)[::step]))
    return 1 + 0.03 * rings + 0.028 * canvas.noise(*(0.3, 0.014)[::step])
