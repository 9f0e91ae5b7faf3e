"""How a process shares out `memory_mb`."""

from splat_slam.config.settings import Settings
from splat_slam.paging import PAGER

IMAGE_SHARE, TRAINING_SHARE, PACKED_SHARE = 0.5, 0.2, 0.3
"""For unpacked keyframes, Gaussians under optimisation, and published chunks with packed keyframes."""


def hold_to_budget(settings: Settings) -> None:
    PAGER.budget_bytes = PACKED_SHARE * 1e6 * settings.memory_mb
