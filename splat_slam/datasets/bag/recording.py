"""A bag as a recording. One pass notes where each image lies, and the images are then read as they are needed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from splat_slam.arrays import Array, Pose
from splat_slam.config.settings import InputSettings
from splat_slam.datasets.bag import realsense
from splat_slam.datasets.bag.damage import MAX_FAILURES, UnreadableFrame, stretches
from splat_slam.datasets.bag.reader import Bag, Place
from splat_slam.datasets.pairs import pair_stamps
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory
from splat_slam.geometry.transform_tree import TransformTree
from splat_slam.sensor.decode import frame_name, numbers_of, to_ns
from splat_slam.sensor.frame import Frame, Priors
from splat_slam.sensor.priors import PriorLog
from splat_slam.sensor.register import registrar_for
from splat_slam.sensor.stream import Stream, optical_turn
from splat_slam.sensor.topics import ODOMETRY_TYPE, choose_priors, choose_topics

SETTLE_NS = NS_PER_S // 2  # an image waits this long for the transforms and readings of its time
MAX_CLOCK_GAP_S = 0.5  # between colour's and depth's stamps, going by when each was logged
SOME_MISSING = 0.05  # of the frames; fewer lack a partner or a reading in any recording


class _Image(NamedTuple):
    stamp_ns: int
    place: Place
    info: Any
    """The calibration that came last before it."""


@lru_cache(maxsize=2)
def _pixels_in(camera: Camera, wanted: Camera) -> Array:
    return camera.project(wanted.rays(wanted.pinhole.pixels())).astype(np.float32)


def _is_same_calibration(a: Any, b: Any) -> bool:
    fields = "width", "height", "distortion_model", "k", "d", "p"
    return all(np.array_equal(getattr(a, name), getattr(b, name)) for name in fields)


class BagRecording:
    def __init__(self, path: Path, settings: InputSettings) -> None:
        self.name, self.notes = path.resolve().name, dict[str, None]()
        with blaming(path):
            self._bag = bag = Bag(path)
            if not bag.types:
                raise InputError("the bag holds no messages")
            self._topics = topics = choose_topics(bag.types, bag.first, settings)
            units_per_m = settings.depth_units_per_m or realsense.depth_units_per_m(bag, topics.depth)
            self._settings = settings.model_copy(update={"depth_units_per_m": units_per_m})
            self._tree, self._log, self._priors = TransformTree(), PriorLog(), dict[Place, Priors]()
            self._note(f"colour from {topics.color}, and depth from {topics.depth}")
            prior_topics = choose_priors(bag.types, settings, self._note)
            every_color, every_depth = self._scan(prior_topics)
            colors, depths = self._on_one_clock(every_color, every_depth)
            self._pairs = self._pair(colors, depths, settings)
            self._note_missing_priors(prior_topics)
            self.stamps_ns: Sequence[int] = [color.stamp_ns for color, _ in self._pairs]
            self._unpaired, self._unreadable = len(every_color) - len(self._pairs), set[int]()
            self.dropped_frames = self._unpaired
            self.camera = self._first_camera()

    def read(self, index: int) -> Frame:
        try:
            with blaming(f"{self.name}, frame {index}"):
                frame, camera = self._decode(index)
        except InputError as fault:
            if not self._unreadable:
                self._note(
                    f"frames that cannot be read are dropped, such as {str(fault).removeprefix(f'{self.name}, ')}"
                )
            self._unreadable.add(index)
            self.dropped_frames = self._unpaired + len(self._unreadable)
            raise UnreadableFrame(str(fault)) from None
        if camera != self.camera:  # the stream was changed while it was recorded
            color = cv2.remap(frame.color, _pixels_in(camera, self.camera), None, cv2.INTER_LINEAR)
            depth = registrar_for(camera, self.camera).register(frame.depth, frame.depth_unit_m, np.eye(4))
            frame = replace(frame, color=color, depth=depth)
        return replace(frame, priors=self._priors[self._pairs[index][0].place])

    def ground_truth(self) -> Trajectory | None:
        return None

    def _note(self, text: str) -> None:
        self.notes[text] = None

    def _first_camera(self) -> Camera:
        """Of the first pair that can be read."""
        faults = []
        for index in range(min(MAX_FAILURES, len(self._pairs))):
            try:
                return self._decode(index)[1]
            except InputError as fault:
                faults.append(fault)
        raise faults[0]

    def _decode(self, index: int) -> tuple[Frame, Camera]:
        (color, depth), stream = self._pairs[index], Stream(self._topics, self._settings, self._tree.lookup)
        stream.color_info, stream.depth_info = color.info, depth.info
        messages = (self._message(topic, image.place) for topic, image in zip(self._topics, (color, depth)))
        return stream.frame(*messages)

    def _message(self, topic: str, place: Place) -> Any:
        return self._framed(topic, self._bag.message(topic, place))

    def _framed(self, topic: str, message: Any) -> Any:
        if realsense.stream_of(topic):
            message.header.frame_id = frame_name(topic)
        return message

    def _scan(self, prior_topics: list[str]) -> tuple[list[_Image], list[_Image]]:
        bag, topics, waiting = self._bag, self._topics, deque[tuple[_Image, str]]()
        for topic in filter(realsense.stream_of, (topics.color, topics.depth, *prior_topics)):
            if (mount := realsense.mount_of(bag, topic)) is not None:
                self._tree.add_static("device", frame_name(topic), mount)
        infos = {name: bag.first(name) for name in (topics.color_info, topics.depth_info)}
        images: dict[str, list[_Image]] = {topics.color: [], topics.depth: []}
        transforms = [name for name, kind in bag.types.items() if kind.endswith(("/TFMessage", "/tfMessage"))]
        for topic, _, message in bag.messages([name for name in transforms if name.endswith("_static")]):
            self._take(topic, message)
        for topic, place, message in bag.messages([*topics, *prior_topics, *transforms]):
            if message is None:
                self._note(f"some messages on {topic} are damaged, and are left out")
                if topic in images:
                    images[topic].append(_Image(0, place, None))  # to be counted with those that have no stamp
            elif topic in infos:
                if not _is_same_calibration(message, infos[topic]):
                    infos[topic] = message
            elif topic in images:
                info = infos[topics.color_info if topic == topics.color else topics.depth_info]
                images[topic].append(_Image(to_ns(message.header.stamp), place, info))
                if topic == topics.color:
                    waiting.append((images[topic][-1], frame_name(self._framed(topic, message).header.frame_id)))
            else:
                self._take(topic, self._framed(topic, message))
            while waiting and place.log_ns > waiting[0][0].place.log_ns + SETTLE_NS:
                self._find_priors(*waiting.popleft())
        for each in waiting:
            self._find_priors(*each)
        return images[topics.color], images[topics.depth]

    def _on_one_clock(self, colors: list[_Image], depths: list[_Image]) -> tuple[list[_Image], list[_Image]]:
        """Sorting by stamp would shuffle together what came before and after the clock was set back."""
        parts = []
        for topic, images in zip(self._topics, (colors, depths)):
            parts.append([[images[index] for index in each] for each in stretches([each.stamp_ns for each in images])])
            if not parts[-1]:
                raise InputError(f"every image on {topic} has the stamp 0, or is damaged")
            if stray := len(images) - sum(map(len, parts[-1])):
                self._note(f"dropping {stray} of the images on {topic}, whose stamps are missing, repeated or stray")
        kept = max(parts[0], key=len)
        if len(parts[0]) > 1:
            self._note(
                f"the stamps go back in time, so only the longest stretch is used: {len(kept)} of {len(colors)} images"
            )
        start, end = kept[0].place, kept[-1].place
        return kept, max(parts[1], key=lambda part: sum(start <= each.place <= end for each in part))

    def _pair(self, colors: list[_Image], depths: list[_Image], settings: InputSettings) -> list[tuple[_Image, _Image]]:
        colors_ns, depths_ns = ([each.stamp_ns for each in images] for images in (colors, depths))
        found = pair_stamps(colors_ns, depths_ns, settings, may_widen=True)
        pairs = [(colors[color], depths[depth]) for color, depth in found]
        # On a clock of its own, depth still has a stamp near each colour's, but from another moment.
        offset_s = np.median([color.place.log_ns - depth.place.log_ns for color, depth in pairs]) / NS_PER_S
        if abs(offset_s) > MAX_CLOCK_GAP_S:
            problem = f"depth is stamped {1000 * offset_s:+.0f} ms from the colour that was logged with it"
            are_equal = np.mean([color.stamp_ns == depth.stamp_ns for color, depth in pairs]) > 0.5
            if not are_equal and "max_pair_gap_s" not in settings.model_fields_set:
                raise InputError(
                    f"{problem}; put them on one clock, or set input.max_pair_gap_s if one only reached the bag late"
                )
            self._note(f"{problem}; the stamps are trusted")
        if len(colors) - len(pairs) > SOME_MISSING * len(colors):
            self._note(
                f"dropping {len(colors) - len(pairs)} of {len(colors)} colour images, as none of the {len(depths)} on "
                f"{self._topics.depth} is near them in time (input.max_pair_gap_s)"
            )
        return pairs

    def _note_missing_priors(self, topics: list[str]) -> None:
        priors = [self._priors[color.place] for color, _ in self._pairs]
        for topic in topics:
            if self._bag.types[topic] == ODOMETRY_TYPE:
                missing = sum(each.T_wheels_camera is None for each in priors)
            else:
                missing = sum(each.T_gyro_camera is None and each.up is None for each in priors)
            if missing > SOME_MISSING * len(priors):
                self._note(
                    f"{topic} is of no use for {missing} of {len(priors)} frames; it needs steady readings, "
                    "stamps on the camera's clock and a transform to the camera"
                )

    def _take(self, topic: str, message: Any) -> None:
        try:
            for each in getattr(message, "transforms", ()):
                frames = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
                sample = numbers_of(each.transform.translation, each.transform.rotation)
                self._tree.add(*frames, to_ns(each.header.stamp), sample, is_static=topic.endswith("_static"))
            if hasattr(message, "child_frame_id"):
                self._log.add_odometry(message)
            elif hasattr(message, "angular_velocity"):
                self._log.add_imu(message)
        except InputError:
            self._note(f"some messages on {topic} hold no valid pose or reading, and are left out")

    def _find_priors(self, image: _Image, camera_frame: str) -> None:
        def mount(frame: str) -> Pose:
            root = self._tree.static_root(camera_frame)
            T = self._tree.lookup(frame or root, camera_frame, image.stamp_ns)
            axes = "optical" if root == camera_frame and self._settings.axes == "auto" else self._settings.axes
            turn = optical_turn(camera_frame, self._tree.lookup(root, camera_frame), axes)
            return T if turn is None else T @ turn

        self._priors[image.place] = self._log.at(
            image.stamp_ns, mount, lambda problem: self._note(problem.partition(" is +")[0].partition(" is -")[0])
        )
