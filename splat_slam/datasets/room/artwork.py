"""Surfaces with a design: pictures, notices, the view from the window, the rug and the spines of books."""

import cv2
import numpy as np

from splat_slam.arrays import Array
from splat_slam.datasets.room.materials import FINE_TEXEL_M, Canvas, Color, Material, blend, fabric, pick, tinted

PAPER = (238, 232, 218)
GILT = (226, 206, 150)
SUN = (250, 232, 190)
MOUNT_M = 0.045
SHEET_M = (0.3, 0.21)
SHEETS = (PAPER, (244, 244, 240), (240, 224, 130), (186, 214, 232), (236, 186, 180))
RIDGES = 5
SKIES = ((232, 190, 150), (170, 200, 218), (224, 208, 176))
LANDS = ((44, 70, 84), (56, 82, 60), (112, 62, 48))


def _inside(canvas: Canvas, distance_m: Array) -> Array:
    """The anti-aliased cover of the region where a signed distance is negative."""
    return 0.5 - distance_m / (1.5 * canvas.texel_m)


def _from_border_m(canvas: Canvas) -> Array:
    x, y = canvas.coordinates_m()
    return np.minimum(x.max() - abs(x), y.max() - abs(y))


def _wavy_line(canvas: Canvas, wavelength_m: float) -> Array:
    """Heights [1, columns] with detail at three scales, of about unit size."""
    line = Canvas(canvas.columns, 1, canvas.texel_m, canvas.rng)
    return sum((line.noise(wavelength_m / 3**octave, 1) / 3**octave for octave in range(3)), np.zeros(1, np.float32))


def _hills(canvas: Canvas, sky: Color, land: Color) -> Array:
    """Ridges that fade into the sky with distance."""
    (x, y), rng = canvas.coordinates_m(), canvas.rng
    width, height = canvas.columns * canvas.texel_m, canvas.rows * canvas.texel_m
    image = canvas.filled(sky)
    blend(image, PAPER, 0.6 - y / height + 0.18 * canvas.noise(width / 4, height / 12))
    sun_m = np.hypot(x - rng.uniform(-0.3, 0.3) * width, y - 0.24 * height) - 0.07 * height
    blend(image, SUN, _inside(canvas, sun_m))
    for nearness in np.linspace(0.25, 1, RIDGES).tolist():
        ridge_m = height * (0.22 - 0.55 * nearness + 0.06 * _wavy_line(canvas, width / 3))
        red, green, blue = (far + nearness * (near - far) for far, near in zip(sky, land))
        blend(image, (red, green, blue), _inside(canvas, y - ridge_m))
    return image * (1 + 0.02 * canvas.noise(0.03, 0.015))[..., None]


def _mounted(canvas: Canvas, image: Array) -> Array:
    blend(image, PAPER, _inside(canvas, _from_border_m(canvas) - MOUNT_M))
    return image


def landscape(rng: np.random.Generator) -> Material:
    sky, land = pick(SKIES, rng), pick(LANDS, rng)
    return Material(lambda canvas: _mounted(canvas, _hills(canvas, sky, land)), FINE_TEXEL_M)


def abstract(colors: tuple[Color, ...]) -> Material:
    """Overlapping discs and half discs."""

    def paint(canvas: Canvas) -> Array:
        (x, y), rng = canvas.coordinates_m(), canvas.rng
        image = canvas.filled((226, 212, 188))
        for index, share in enumerate(np.linspace(0.75, 0.25, 6).tolist()):
            dx, dy = x - rng.uniform(-0.55, 0.55) * x.max(), y - rng.uniform(-0.65, 0.65) * y.max()
            disc_m = np.hypot(dx, dy) - share * x.max()
            cover = _inside(canvas, np.maximum(disc_m, -dy) if index % 2 else disc_m)
            blend(image, pick(colors, rng), 0.9 * cover.clip(0, 1))
        return _mounted(canvas, image)

    return Material(paint, FINE_TEXEL_M)


def notices(board: Color, count: int) -> Material:
    """Sheets with a heading and lines of print, pinned to a board. A single one is a sign."""

    def paint(canvas: Canvas) -> Array:
        image, rng = fabric(board).paint(canvas), canvas.rng
        rows, columns = (min(round(m / canvas.texel_m), n * 3 // 4) for m, n in zip(SHEET_M, image.shape))
        for _ in range(count):
            row, column = rng.integers(canvas.rows - rows), rng.integers(canvas.columns - columns)
            sheet = image[row : row + rows, column : column + columns]
            sheet[:] = pick(SHEETS, rng)
            for line in range(3, rows - 8, 5):
                sheet[line : line + 2, 3 : int(columns * rng.uniform(0.4, 0.92))] *= 0.5
            sheet[-7:-3, 3:-3] = pick(LANDS, rng)
        return cv2.GaussianBlur(image, (3, 3), 0.6)

    return Material(paint)


def garden() -> Material:
    """Sunlit hills behind trees."""

    def paint(canvas: Canvas) -> Array:
        image, (_, y) = _hills(canvas, (176, 208, 240), (132, 166, 104)), canvas.coordinates_m()
        for top_m, leaves in ((-0.25, (126, 160, 98)), (-0.45, (92, 132, 78))):
            crowns_m = top_m + 0.1 * _wavy_line(canvas, 0.3) + 0.02 * canvas.noise(0.03, 0.03)
            foliage = tinted(1 + 0.07 * canvas.noise(0.09, 0.06) + 0.06 * canvas.noise(0.025, 0.02), leaves)
            image += _inside(canvas, y - crowns_m).clip(0, 1)[..., None] * (foliage - image)
        return image

    return Material(paint, glow=1.0)


def rug(ground: Color, accent: Color, light: Color) -> Material:
    """A worn lattice and a medallion within borders."""

    def paint(canvas: Canvas) -> Array:
        (x, y), border_m = canvas.coordinates_m(), _from_border_m(canvas)
        image, period_m = canvas.filled(ground), canvas.rng.uniform(0.26, 0.36)
        diamond_m = abs(x % period_m - period_m / 2) + abs(y % period_m - period_m / 2)
        blend(image, light, 0.55 * _inside(canvas, abs(diamond_m - period_m / 2) - 0.01).clip(0, 1))
        blend(image, accent, _inside(canvas, diamond_m - 0.05))
        for color, radius_m in ((light, 0.5), (accent, 0.46), (light, 0.26), (ground, 0.22)):
            blend(image, color, _inside(canvas, 0.6 * abs(x) + abs(y) - radius_m))
        for color, width_m in ((light, 0.25), (accent, 0.225), (light, 0.085), (ground, 0.06)):
            blend(image, color, _inside(canvas, border_m - width_m))
        dots_m = np.hypot(border_m - 0.155, 0.03 * np.sin(36 * (abs(x) - abs(y)))) - 0.022
        blend(image, light, _inside(canvas, dots_m))
        blend(image, light, 0.14 + 0.06 * canvas.noise(0.25, 0.08) + 0.04 * canvas.noise(0.03, 0.02))
        return cv2.multiply(image, fabric((1, 1, 1)).paint(canvas))

    return Material(paint)


def book_cover(color: Color, rng: np.random.Generator) -> Material:
    band, title = rng.uniform(0.06, 0.16), rng.uniform(0.35, 0.55)
    ink = np.array(pick((GILT, PAPER), rng) if sum(color) < 480 else (70, 62, 58))

    def paint(canvas: Canvas) -> Array:
        image, rows = canvas.filled(color), canvas.rows
        image[[int(band * rows), int((1 - band) * rows)]] = (ink + color) / 2
        label = image[int(title * rows) : int((title + 0.26) * rows), 2:-2]
        label += (ink - label) * canvas.rng.uniform(0.2, 0.8, (len(label), 1, 1))
        return image

    return Material(paint)
