"""What a long recording may lose without being thrown away: single frames, and images with stamps gone wrong."""

from collections.abc import Sequence

from splat_slam.errors import InputError

MAX_FAILURES = 30  # so many unreadable frames in a row are no accident
WITNESSES = 5  # the stamps after an odd one tell whether the clock itself has jumped


class UnreadableFrame(InputError):
    """The recording has counted it as dropped, and the frames after it may be whole."""


def stretches(stamps_ns: Sequence[int]) -> list[list[int]]:
    """Indices of rising stamps, split where the clock went back. Zero, repeated and stray stamps are left out."""
    stamped = [index for index, stamp_ns in enumerate(stamps_ns) if stamp_ns > 0]
    found, last_ns = list[list[int]](), 0
    for place, index in enumerate(stamped):
        stamp_ns, later_ns = stamps_ns[index], [stamps_ns[each] for each in stamped[place + 1 : place + 1 + WITNESSES]]
        is_early = any(last_ns < each < stamp_ns for each in later_ns)
        is_late = stamp_ns < last_ns and (not later_ns or max(later_ns) > last_ns)
        if stamp_ns == last_ns or is_early or is_late:
            continue
        if stamp_ns < last_ns or not found:
            found.append([])
        found[-1].append(index)
        last_ns = stamp_ns
    return found
