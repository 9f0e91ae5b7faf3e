"""The doctor's findings on the camera: its topics, their transport and stamps, and a decoded pair."""

from collections.abc import Iterator

import numpy as np

from splat_slam.config.nodes import NodeSettings
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.trajectory import NS_PER_S, nearest_stamps
from splat_slam.ros.doctor_survey import CLOCK, Finding, Heard, Level, Survey
from splat_slam.sensor.decode import decode_color, decode_depth, to_camera
from splat_slam.sensor.frame import Frame, check_depth_range
from splat_slam.sensor.pairing import UNPAIRED
from splat_slam.sensor.stream import Stream

SOME_LOST, MOST_LOST = 0.05, 0.5
EDGE_NS = NS_PER_S // 2  # at either end of the listening, an image may have been on its way
MIN_COUNTED = 5
MAX_CLOCK_GAP_S, MAX_PAIR_GAP_S, MIN_DEPTH_SHARE = 1.0, 0.15, 0.1
PROFILE_REMEDY = (
    "start the driver after: export FASTRTPS_DEFAULT_PROFILES_FILE="
    "$(ros2 pkg prefix splat_slam)/share/splat_slam/config/fastdds.xml"
)


def check_camera(found: Survey, settings: NodeSettings) -> Iterator[Finding]:
    topics, heard = found.topics, found.heard
    stream = Stream(topics, settings.input, found.tree.lookup)
    stream.color_info, stream.depth_info = heard[topics.color_info].newest, heard[topics.depth_info].newest
    contents = [_color(found), _depth(found, settings), _calibration(found, stream.is_rectified)]
    yield from contents
    if not (heard[topics.color].newest and heard[topics.depth].newest):
        return
    if all(each.level is not Level.FAULT for each in contents):  # or it would only say the same again
        try:
            stream.frame(*found.pair or (heard[topics.color].newest, heard[topics.depth].newest))
            yield Finding(Level.OK, "Decoding", "a pair decodes, with depth in the colour camera's view")
        except InputError as error:
            yield Finding(Level.FAULT, "Decoding", str(error))
    for name, info in (topics.color, topics.color_info), (topics.depth, topics.depth_info):
        yield from _losses(name, heard[name], heard[info])
    yield from _pairing(found, settings.input.max_pair_gap_s)
    yield _clock(found)


def _silence(found: Survey, subject: str, name: str, info: str) -> Finding:
    if len(found.heard[info].stamps_ns) >= MIN_COUNTED:
        cause = f"though {info} comes, so the images may be lost in transport; {PROFILE_REMEDY}"
    else:
        cause = "though it has a publisher; check that the driver has its camera, and that this stream is turned on"
    return Finding(Level.FAULT, subject, f"{name} is silent, {cause}")


def _described(name: str, heard: Heard, shape: tuple[int, ...]) -> str:
    form = heard.newest.format if hasattr(heard.newest, "format") else heard.newest.encoding
    return f"{name}: {shape[1]}x{shape[0]} {form.strip()}, {heard.rate}"


def _color(found: Survey) -> Finding:
    if not (heard := found.heard[name := found.topics.color]).newest:
        return _silence(found, "Colour", name, found.topics.color_info)
    try:
        pixels = decode_color(heard.newest)
    except InputError as error:
        return Finding(Level.FAULT, "Colour", f"{name}: {error}")
    text = _described(name, heard, pixels.shape)
    if not pixels.any():
        return Finding(Level.WARNING, "Colour", f"{text}; it is all black, so check the lens and the exposure")
    return Finding(Level.OK, "Colour", text)


def _depth(found: Survey, settings: NodeSettings) -> Finding:
    if not (heard := found.heard[name := found.topics.depth]).newest:
        return _silence(found, "Depth", name, found.topics.depth_info)
    try:
        with blaming(name):
            depth, unit_m = decode_depth(heard.newest, settings.input.depth_units_per_m)
            readings_m = Frame(0, depth, 0, depth, unit_m).readings_m()
            check_depth_range(readings_m, settings.sensor)
    except InputError as error:
        return Finding(Level.FAULT, "Depth", str(error))
    text, share = _described(name, heard, depth.shape), len(readings_m) / depth[::8, ::8].size
    if share < MIN_DEPTH_SHARE:
        remedy = "uncover the camera, and point it at something within its range"
        return Finding(Level.WARNING if share else Level.FAULT, "Depth", f"{text}; {share:.0%} has a reading: {remedy}")
    typical = f"typically {np.median(readings_m):.2f} m (if not, set input.depth_units_per_m)"
    return Finding(Level.OK, "Depth", f"{text}; {share:.0%} has a reading, {typical}")


def _calibration(found: Survey, is_rectified: bool) -> Finding:
    if not (info := found.heard[name := found.topics.color_info].newest):
        remedy = "if the driver sends it only once, start the driver after the nodes"
        return Finding(Level.FAULT, "Calibration", f"{name} is silent; {remedy}")
    try:
        camera = to_camera(info, is_rectified)
        camera.covering_pinhole()
    except InputError as error:
        return Finding(Level.FAULT, "Calibration", f"{name}: {error}; calibrate the camera, or mend its driver's file")
    p, lens = camera.pinhole, "no distortion" if camera.is_ideal else f"{camera.model} lens"
    source = "P, as colour is rectified" if is_rectified else "K and D, as colour is not rectified"
    text = f"{name}: {p.width}x{p.height}, focal length {p.fx:.1f}, {lens}; from {source} (input.rectified)"
    return Finding(Level.OK, "Calibration", text)


def _losses(name: str, images: Heard, infos: Heard) -> Iterator[Finding]:
    """A CameraInfo is too small to get lost. Where one goes with each image, it tells which images were sent."""
    if not infos.newest or np.isin(images.stamps_ns, infos.stamps_ns).mean() < 0.5:
        return
    stamps_ns, arrivals_ns = np.array(infos.stamps_ns), np.array(infos.arrivals_ns)
    sent_ns = np.unique(stamps_ns[(arrivals_ns > arrivals_ns[0] + EDGE_NS) & (arrivals_ns < arrivals_ns[-1] - EDGE_NS)])
    if len(sent_ns) < MIN_COUNTED:
        return
    lost = int((~np.isin(sent_ns, images.stamps_ns)).sum())
    text = f"{name} lost {lost} of {len(sent_ns)} images"
    if lost <= SOME_LOST * len(sent_ns):
        yield Finding(Level.OK, "Transport", text)
    else:
        level = Level.FAULT if lost > MOST_LOST * len(sent_ns) else Level.WARNING
        yield Finding(level, "Transport", f"{text}; {PROFILE_REMEDY}")


def _pairing(found: Survey, limit_s: float) -> Iterator[Finding]:
    color, depth, gaps_ns = found.heard[found.topics.color], found.heard[found.topics.depth], found.pair_gaps_ns
    level = Level.WARNING if len(gaps_ns) > 1 else Level.FAULT
    causes = {cause: count for cause, count in found.dropped.items() if cause != UNPAIRED}
    for cause, count in causes.items():
        yield Finding(level, "Stamps", f"{count} dropped for {cause}; check the camera driver's clock")
    paired = f"{len(gaps_ns)} of {len(color.stamps_ns)} colour images pair"
    if len(gaps_ns) > max(1, min(len(color.stamps_ns), len(depth.stamps_ns)) / 2):
        yield Finding(Level.OK, "Stamps", f"depth is {np.median(gaps_ns) / 1e6:+.0f} ms from colour; {paired}")
        return
    # A shift of whole periods shows only against the times of arrival.
    offset_s, remedy = depth.lead_s - color.lead_s, "turn on the driver's frame synchronisation"
    if abs(offset_s) > MAX_PAIR_GAP_S:
        gap = f"depth is stamped {1000 * offset_s:+.0f} ms from colour"
    else:
        nearest_s = np.median(nearest_stamps(np.array(color.stamps_ns), np.array(depth.stamps_ns))[1]) / NS_PER_S
        gap = f"the nearest depth is typically {1000 * nearest_s:.0f} ms from colour"
        if nearest_s < limit_s:
            remedy = "too few images have a stamp of their own"
        elif nearest_s < MAX_PAIR_GAP_S:
            remedy += ", or raise input.max_pair_gap_s"
    yield Finding(level, "Stamps", f"{gap}, where the limit is {1000 * limit_s:g} ms, and {paired}; {remedy}")


def _clock(found: Survey) -> Finding:
    color, clock = found.heard[found.topics.color], found.heard[CLOCK]
    if CLOCK not in found.types:
        lead_s, name = color.lead_s, "this computer's clock"
        remedy = "play a bag with --clock, bridge a simulator's /clock, or synchronise the computers"
    elif len(set(clock.stamps_ns)) < 2:
        return Finding(Level.WARNING, "Clock", "/clock is silent or stands still; unpause the simulator or the bag")
    else:
        lead_s, name, remedy = color.lead_s - clock.lead_s, "/clock", "set use_sim_time on the camera's driver"
    text = f"colour is stamped {lead_s:+.3f} s from {name}"
    if abs(lead_s) < MAX_CLOCK_GAP_S:
        return Finding(Level.OK, "Clock", text)
    return Finding(Level.WARNING, "Clock", f"{text}, and so will the poses be; {remedy}")
