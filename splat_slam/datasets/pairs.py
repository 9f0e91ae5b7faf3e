"""Pairs a recording's colour and depth images by their stamps."""

import numpy as np

from splat_slam.config.settings import InputSettings
from splat_slam.errors import InputError
from splat_slam.geometry.trajectory import NS_PER_S, nearest_stamps
from splat_slam.sensor.pairing import NEAREST_PERIODS

MAX_CLOCK_OFFSET_S, MAX_WIDENED_GAP_S = 0.15, 0.12


def pair_stamps(
    colors_ns: list[int], depths_ns: list[int], settings: InputSettings, may_widen: bool = False
) -> list[tuple[int, int]]:
    """The index of each colour image, once and in order of time, and that of the nearest depth image.

    Slow streams that are not synchronised never come close. For those it `may_widen` a gap that the user did not set.
    """
    if not colors_ns or not depths_ns:
        raise InputError(f"found {len(colors_ns)} colour and {len(depths_ns)} depth images")
    max_gap_s, shifts_s = (
        settings.max_pair_gap_s,
        [(pick(depths_ns) - pick(colors_ns)) / NS_PER_S for pick in (min, max)],
    )
    is_shifted = abs(shifts_s[0]) > MAX_CLOCK_OFFSET_S and abs(shifts_s[1] - shifts_s[0]) < max_gap_s
    if is_shifted and len(colors_ns) == len(depths_ns):
        raise InputError(
            f"every depth stamp is about {1000 * shifts_s[0]:+.0f} ms from its colour stamp; put them on one clock"
        )
    stamps_ns, colors = np.unique(colors_ns, return_index=True)
    nearest, gaps_ns = nearest_stamps(stamps_ns, np.array(depths_ns))
    gaps_s, periods_s = gaps_ns / NS_PER_S, np.diff(np.unique(depths_ns)) / NS_PER_S
    if (
        may_widen
        and "max_pair_gap_s" not in settings.model_fields_set
        and len(periods_s)
        and np.median(gaps_s) > max_gap_s
    ):
        max_gap_s = max(max_gap_s, min(NEAREST_PERIODS * np.median(periods_s), MAX_WIDENED_GAP_S))
    if not (is_close := gaps_s < max_gap_s).any():
        raise InputError(
            f"no depth image is within {max_gap_s * 1000:.0f} ms (input.max_pair_gap_s) of a colour image; "
            f"the nearest is {gaps_ns.min() / 1e6:.0f} ms away"
        )
    return list(zip(colors[is_close].tolist(), nearest[is_close].tolist()))
