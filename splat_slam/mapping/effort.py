"""What the `quality` setting buys, on each device."""

import math
from typing import NamedTuple

from splat_slam.config.settings import Settings

CUDA_QUALITY = 2.0
COARSE_PIXELS, FULL_PIXELS = 34_000, 1_000_000
STEPS_PER_FRAME, FINAL_STEPS, LIVE_STEPS_PER_KEYFRAME = 0.5, 48, 120
GROWTH_PER_KEYFRAME = 400


class Effort(NamedTuple):
    seed_pixels: int
    """Of the image from which Gaussians are seeded and cleared."""
    step_pixels: int
    """Of the image that a step fits."""
    steps_per_frame: float
    final_steps: int
    live_steps_per_keyframe: int
    """At most: only time that is left over is used."""
    growth_per_keyframe: int
    """It follows what is seen and not the number of steps, so that a fast computer or a still camera adds nothing."""

    @staticmethod
    def of(settings: Settings, device: str) -> "Effort":
        mapping, quality = settings.mapping, settings.quality * (CUDA_QUALITY if device == "cuda" else 1)
        # Pixels make each step dearer, and pay only once there are steps enough.
        pixels = round(COARSE_PIXELS * min(max(1, quality / 4), FULL_PIXELS / COARSE_PIXELS))
        return Effort(
            min(pixels, mapping.pixels or pixels),
            mapping.pixels or (FULL_PIXELS if device == "cuda" else pixels),
            STEPS_PER_FRAME * quality,
            round(FINAL_STEPS * quality) if mapping.final_steps is None else mapping.final_steps,
            math.ceil(LIVE_STEPS_PER_KEYFRAME * quality),
            round(GROWTH_PER_KEYFRAME * math.sqrt(quality)),
        )
