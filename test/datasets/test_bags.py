import json
import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import yaml
from command import refusal, splat_slam
from drivers import DRIVERS, IMAGE, INFO, PLAIN, TF, Form, header, pose_fields, write_bag
from scenes import room

from splat_slam.config.load import build_settings
from splat_slam.datasets.bag.damage import stretches
from splat_slam.datasets.open import check_depth, open_recording, read_frames
from splat_slam.errors import InputError
from splat_slam.evaluation.scores import compare_trajectories
from splat_slam.geometry.pose import T_BODY_OPTICAL, from_twist
from splat_slam.io.trajectory import read_trajectory
from splat_slam.sensor.sample import SAMPLE_CAMERA, sample_frames

STEP_NS = 50_000_000
PACKED = replace(
    PLAIN,
    color=f"{PLAIN.color}/compressed",
    depth=f"{PLAIN.depth}/compressedDepth",
    encodings=("png", "compressedDepth"),
)
APART = replace(PLAIN, own_depth=("depth_optical", (200, 160), DRIVERS["orbbec"].lens, (0.05, 0, 0, 0.02, 0.03, 0)))


def frames(count=20):
    """Tiny, and each of their images tells its index."""
    (base,), stamps_ns = sample_frames(1), [10**10 + index * STEP_NS for index in range(count)]
    return [
        replace(base, stamp_ns=ns, depth_stamp_ns=ns, color=base.color + index, depth=base.depth + index)
        for index, ns in enumerate(stamps_ns)
    ]


def log(driver=PLAIN, count=20):
    return list(Form(driver, SAMPLE_CAMERA).log(frames(count)))


def fields_on(messages, topic):
    return [fields for _, (name, _, fields) in messages if name == topic]


def opened(path, **settings):
    return open_recording(path, build_settings({"input": settings}))


def indices(recording):
    found, (base,) = [], frames(1)
    for frame in read_frames(recording, threads=2):
        found.append(int(frame.depth[0, 0] - base.depth[0, 0]))
        assert np.array_equal(frame.color, base.color + found[-1])
    return found


def notes(recording):
    return "\n".join(recording.notes)


@pytest.mark.parametrize(
    "form",
    ["ros1", "ros1 bz2", "ros1 lz4", "sqlite3", "sqlite3 file", "sqlite3 message", "mcap", "mcap storage", "mcap file"],
)
def test_every_format_gives_the_frames_in_any_order(tmp_path, form):
    recording = opened(write_bag(tmp_path / "a bäg", log(), *form.split()))
    assert recording.camera == SAMPLE_CAMERA
    assert (indices(recording), recording.dropped_frames) == (list(range(20)), 0)
    for index in 19, 2, 2, 18, 0:
        assert np.array_equal(recording.read(index).depth, frames()[index].depth)


@pytest.mark.parametrize(("storage", "suffix"), [("sqlite3", "db3"), ("mcap", "mcap")])
def test_a_file_is_read_alone_and_split_files_as_one(tmp_path, storage, suffix):
    messages = log()
    first, second = (
        write_bag(tmp_path / name, part, storage) for name, part in (("a", messages[:41]), ("b", messages[41:]))
    )
    assert indices(opened(second / f"b.{suffix}")) == list(range(10, 20))
    (second / "metadata.yaml").unlink()
    assert indices(opened(second)) == list(range(10, 20))

    (second / f"b.{suffix}").rename(first / f"b.{suffix}")
    index = yaml.safe_load((first / "metadata.yaml").read_text())
    index["rosbag2_bagfile_information"]["relative_file_paths"].append(f"b.{suffix}")
    (first / "metadata.yaml").write_text(yaml.dump(index))
    assert indices(opened(first / "metadata.yaml")) == list(range(20))
    (first / "metadata.yaml").unlink()
    with pytest.raises(InputError, match="ros2 bag reindex"):
        opened(first)


def test_an_mcap_file_without_chunks(tmp_path):
    """As the recorder's `fastwrite` profile writes."""

    def records(data):
        while data:
            kind, size = struct.unpack_from("<BQ", data)
            if kind == 6:  # a chunk, with its records after 40 bytes
                yield from records(data[49 : 9 + size])
            elif kind in (1, 3, 4, 5):  # the header, a schema, a channel, a message
                yield data[: 9 + size]
            data = data[9 + size :] if kind != 15 else b""

    data = (write_bag(tmp_path / "a", log()) / "a.mcap").read_bytes()
    footer = struct.pack("<BQ", 2, 20) + bytes(20)
    (tmp_path / "flat.mcap").write_bytes(data[:8] + b"".join(records(data[8:-8])) + footer + data[:8])
    assert indices(opened(tmp_path / "flat.mcap")) == list(range(20))


def together(tmp_path, *changes):
    messages = [each for change in changes for each in log(replace(PLAIN, **change), 3)]
    return write_bag(tmp_path / "bag", sorted(messages, key=lambda each: each[0]))


@pytest.mark.parametrize(
    ("wanted", "other"),
    [
        ({"depth": "/camera/aligned_depth_to_color/image_raw"}, {}),
        ({}, {"color": PACKED.color, "depth": PACKED.depth, "encodings": PACKED.encodings}),
        ({}, {"color": "/camera/infra1/image_rect_raw", "depth": "/camera/ir/image_raw"}),
        ({"color": "/camera/color/image_rect"}, {}),
        ({"color": "/rgb/image_raw", "depth": "/depth_to_rgb/image_raw"}, {"color": "/rgb_to_depth/image_raw"}),
    ],
    ids=["aligned", "raw", "not infrared", "rectified", "not colour aligned to depth"],
)
def test_the_topics_are_chosen(tmp_path, wanted, other):
    recording, driver = opened(together(tmp_path, wanted, other)), replace(PLAIN, **wanted)
    assert f"colour from {driver.color}, and depth from {driver.depth}" in recording.notes
    assert indices(recording) == [0, 1, 2]


def test_two_cameras_are_listed_and_naming_one_colour_topic_is_enough(tmp_path):
    front = {"color": "/robot/front/color/image", "depth": "/robot/front/depth/image"}
    bag = together(tmp_path, front, {"color": "/robot/rear/color/image", "depth": "/robot/rear/aligned_depth/image"})
    with pytest.raises(InputError, match=r"input.color_topic.*/robot/front/color/image, /robot/rear/color/image"):
        opened(bag)
    with pytest.raises(InputError, match=r"input.color_topic is /side, but .*/robot/rear/color/image"):
        opened(bag, color_topic="/side")
    assert front["depth"] in notes(opened(bag, color_topic="robot/front/color/image"))


def test_a_calibration_may_come_once_and_late_but_must_come(tmp_path):
    messages = log(PACKED)
    rest = [each for each in messages if each[1][1] != INFO]
    assert indices(opened(write_bag(tmp_path / "late", [*rest, messages[-3]], "ros1"))) == list(range(20))
    with pytest.raises(InputError, match=r"cannot tell input.color_info_topic"):
        opened(write_bag(tmp_path / "never", rest))


def test_depth_is_registered_by_the_bags_transforms(tmp_path):
    recording, (frame, *_) = room(frames=20)
    messages = list(Form(APART, recording.camera).log([frame]))
    found, true_m = opened(write_bag(tmp_path / "with", messages)).read(0), frame.depth * frame.depth_unit_m
    errors_m = np.abs(found.depth * found.depth_unit_m - true_m)[found.depth > 0]
    assert len(errors_m) > 0.85 * true_m.size
    assert np.percentile(errors_m, 90) < 0.01
    without = write_bag(tmp_path / "without", [each for each in messages if each[1][1] != TF])
    with pytest.raises(InputError, match=r"no transform joins .*input.registered"):
        opened(without)


def test_a_change_of_size_is_brought_to_the_first(tmp_path):
    recording, (first, second, *_) = room(frames=20)
    forms = (Form(replace(PLAIN, size=size), recording.camera) for size in ((320, 240), (427, 320)))
    logs = [list(next(forms).log([first])), list(next(forms).log([second]))]
    wanted = Form(replace(PLAIN, size=(320, 240)), recording.camera).images(second)
    found = opened(write_bag(tmp_path / "bag", [*logs[0], *logs[1]])).read(1)
    assert np.median(np.abs(found.depth.ravel() - wanted[0][2]["data"].view(np.uint16).astype(int))) < 5
    assert np.abs(found.color.ravel() - wanted[1][2]["data"].astype(int)).mean() < 3


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_odometry_and_an_imu_reach_the_frames_and_ground_truth_does_not(tmp_path, storage):
    messages = log()
    for step in range(-5, 120):
        head, pose = header(10**10 + step * 10**7, "camera_link"), from_twist(np.array([step / 100, 0, 0, 0, 0, 0]))
        odometry = {"child_frame_id": "camera_link", "pose": {"pose": pose_fields(pose, ("position", "orientation"))}}
        imu = {"angular_velocity": {"z": 0.5}, "linear_acceleration": {"z": 9.81}}
        for topic, kind, fields in (
            ("/odom", "nav_msgs/msg/Odometry", odometry),
            ("/ground_truth/odom", "nav_msgs/msg/Odometry", {}),
            ("/imu/data", "sensor_msgs/msg/Imu", imu),
        ):
            messages.append((10**10 + step * 10**7, (topic, kind, {"header": head, **fields})))
    bag = write_bag(tmp_path / "bag", sorted(messages, key=lambda each: each[0]), storage)
    recording = opened(bag)
    first, last = recording.read(0).priors, recording.read(10).priors
    assert np.allclose(last.T_wheels_camera, from_twist(np.array([0.5, 0, 0, 0, 0, 0])) @ T_BODY_OPTICAL)
    turn = first.T_gyro_camera[:3, :3].T @ last.T_gyro_camera[:3, :3]
    assert np.allclose(turn, from_twist(np.array([0, 0, 0, 0, -0.25, 0]))[:3, :3])
    assert np.allclose(last.up, [0, -1, 0])
    assert "truth" not in notes(recording)
    assert opened(bag, odometry_topic="none", imu_topic="none").read(10).priors == (None, None, None)


@pytest.mark.parametrize(("storage", "suffix"), [("ros1", "bag"), ("sqlite3", "db3"), ("mcap", "mcap")])
def test_a_file_that_is_no_whole_bag_is_refused_in_a_line(tmp_path, storage, suffix):
    write_bag(tmp_path / "whole", log(), storage)
    data, path = next(tmp_path.rglob(f"whole.{suffix}")).read_bytes(), tmp_path / f"bad.{suffix}"
    for content in data[: len(data) // 2], b"", np.random.default_rng(0).bytes(5000):
        path.write_bytes(content)
        with pytest.raises(InputError, match=rf"\A.*bad.{suffix}: not a whole bag.*\Z"):
            opened(path)
    with pytest.raises(InputError, match="holds no messages"):
        opened(write_bag(tmp_path / "empty", [], storage))


def test_damaged_images_are_dropped_and_counted(tmp_path):
    messages = log(PACKED)
    for fields in (fields_on(messages, PACKED.color)[index] for index in (0, 6)):
        fields["data"] = fields["data"][:100]
    fields_on(messages, PACKED.depth)[13]["data"] = np.zeros(50, np.uint8)
    log_ns, (topic, kind, _) = messages[-5]
    messages[-5] = log_ns, (topic, kind, b"\0\1\0\0cut")
    recording = opened(write_bag(tmp_path / "bag", messages))
    assert "1000 units" in check_depth(recording, build_settings({}).sensor)
    assert indices(recording) == [index for index in range(20) if index not in (0, 6, 13, 18)]
    assert recording.dropped_frames == 4
    assert "cannot be read are dropped, such as frame 0" in notes(recording)


def test_a_stream_that_stays_unreadable_stops_the_reading(tmp_path):
    messages = log(count=50)
    for fields in fields_on(messages, PLAIN.color)[5:]:
        fields["encoding"] = "nv24"
    recording = opened(write_bag(tmp_path / "bag", messages))
    assert "1000 units" in check_depth(recording, build_settings({}).sensor)
    with pytest.raises(InputError, match=r"'nv24'.*30 unreadable frames in a row"):
        indices(recording)


def restamped(tmp_path, stamps_ns):
    messages = log()
    for topic in PLAIN.color, PLAIN.depth:
        for index, stamp_ns in stamps_ns.items():
            fields_on(messages, topic)[index]["header"] = header(stamp_ns, PLAIN.frame)
    return opened(write_bag(tmp_path / "bag", messages))


def test_zero_and_stray_stamps_are_dropped_and_counted(tmp_path):
    recording = restamped(tmp_path, {3: 0, 7: 10**15, 12: 10**9})
    assert (indices(recording), recording.dropped_frames) == ([i for i in range(20) if i not in (3, 7, 12)], 3)
    assert "dropping 3 of the images" in notes(recording)


def test_a_bag_with_no_stamps_is_refused(tmp_path):
    with pytest.raises(InputError, match="has the stamp 0"):
        restamped(tmp_path, dict.fromkeys(range(20), 0))


def test_a_clock_that_is_set_back_never_mixes_the_frames(tmp_path):
    recording = restamped(tmp_path, {index: 10**10 + (index - 8) * STEP_NS + 1000 for index in range(8, 20)})
    assert (indices(recording), recording.dropped_frames) == (list(range(8, 20)), 8)
    assert "go back in time" in notes(recording)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ([1, 2, 90, 91, 92], [[0, 1, 2, 3, 4]]),
        ([99, 1, 2, 3], [[1, 2, 3]]),
        ([1, 2, 99, 3, 4], [[0, 1, 3, 4]]),
        ([5, 6, 7, 8, 9, 10, 1], [[0, 1, 2, 3, 4, 5]]),
        ([5, 6, 7, 8, 9, 10, 1, 2], [[0, 1, 2, 3, 4, 5], [6, 7]]),
        ([1, 2, 98, 99, 3, 3, 4], [[0, 1, 4, 6]]),
        ([1, 1.1, 1.05, 1.2], [[0, 2, 3]]),
    ],
)
def test_stretches_keep_gaps_and_drop_strays(seconds, expected):
    assert stretches([round(each * 1e9) for each in seconds]) == expected


@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_a_bag_is_not_loaded_whole(tmp_path, storage):
    def padded(messages):
        for log_ns, (topic, kind, fields) in messages:
            yield (
                log_ns,
                (topic, kind, fields | ({"data": np.resize(fields["data"], 400_000)} if kind == IMAGE else {})),
            )

    bag = write_bag(tmp_path / "bag", padded(log(count=100)), storage)  # 80 MB
    tracemalloc.start()
    try:
        count, peak = len(indices(opened(bag))), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (count, peak < 30e6) == (100, True), peak


def test_a_real_d435_bag(data):
    recording = opened(data / "samples" / "realsense_d435.bag")
    found = list(read_frames(recording))
    assert len(found) == len(recording.stamps_ns) > 0
    assert all(frame.depth.shape == frame.color.shape[:2] and (frame.depth > 0).mean() > 0.5 for frame in found)
    assert 0.3 < np.median(found[0].readings_m()) < 4


def test_the_command_maps_a_bag_with_a_damaged_image_and_refuses_half_a_bag(tmp_path):
    recording, found = room(frames=20)
    messages = list(Form(PLAIN, recording.camera).log(found))
    fields_on(messages, PLAIN.color)[9]["data"] = np.zeros(10, np.uint8)
    bag, out = write_bag(tmp_path / "room", messages, "ros1"), tmp_path / "out"
    result = splat_slam("run", bag, "--out", out, "--set", "quality=0.33")
    assert PLAIN.color in result.stdout + result.stderr
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["frames"], metrics["dropped_frames"]) == (19, 1)
    assert compare_trajectories(read_trajectory(out / "trajectory.txt"), recording.ground_truth()).ate_cm < 0.3
    bag.write_bytes(bag.read_bytes()[:100_000])
    assert "not a whole bag" in refusal("run", bag, "--out", tmp_path / "none")
