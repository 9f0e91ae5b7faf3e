"""Plays a recording as a camera would publish it, and then exits."""

import threading
import time
from dataclasses import replace
from pathlib import Path

from rosgraph_msgs.msg import Clock

from splat_slam.datasets.open import open_recording, read_frames
from splat_slam.geometry.trajectory import NS_PER_S
from splat_slam.ros import qos
from splat_slam.ros.camera_output import CameraOutput
from splat_slam.ros.messages import time_message
from splat_slam.ros.node import SlamNode

FRAME = "camera_color_optical_frame"
SETTLE_S = 0.5  # for the other side to finish connecting, and to take the last frame
MAX_PAUSE_S = 10.0  # a clock that was set during the recording leaves a gap of years


class PlayNode(SlamNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("play", stop)
        play = self.settings.play
        images_only = self.settings.input.model_copy(update={"odometry_topic": "none", "imu_topic": "none"})
        path = Path(play.recording).expanduser() if play.recording else None
        self._recording = open_recording(path, self.settings.model_copy(update={"input": images_only}))
        camera_frame = self.settings.camera_frame or self.settings.frame_prefix + FRAME
        self._camera = CameraOutput(self, self._recording.camera, camera_frame)
        self._clock_publisher = self.create_publisher(Clock, "/clock", qos.NEWEST) if play.clock else None

    def work(self) -> None:
        deadline = time.monotonic() + self.settings.play.wait_s
        while not self._camera.is_heard and time.monotonic() < deadline and not self.stop.wait(0.05):
            pass
        self.stop.wait(SETTLE_S)
        stamps_ns, due = self._recording.stamps_ns, None
        last_ns = stamps_ns[0]
        notes = list(self._recording.notes)
        for note in notes:
            self.get_logger().info(f"{self._recording.name}: {note}")
        self.get_logger().info(f"Playing {len(stamps_ns)} frames of {self._recording.name}")
        for frame in read_frames(self._recording, threads=1):
            if (pause_s := (frame.stamp_ns - last_ns) / NS_PER_S) > MAX_PAUSE_S:
                self.get_logger().warning(f"Shortening a gap of {pause_s:.0f} s in the stamps to {MAX_PAUSE_S:g} s")
            due = (due or time.monotonic()) + min(pause_s, MAX_PAUSE_S) / self.settings.play.speed
            last_ns = frame.stamp_ns
            if self.stop.wait(due - time.monotonic()):
                return
            # Numbered images start at 0, which the tracker would take for a missing stamp.
            frame = replace(frame, stamp_ns=frame.stamp_ns or 1, depth_stamp_ns=frame.depth_stamp_ns or 1)
            if self._clock_publisher:
                self._clock_publisher.publish(Clock(clock=time_message(frame.stamp_ns)))
            self._camera.publish(frame)
            self.health.count("frames played")
        for note in list(self._recording.notes)[len(notes) :]:
            self.get_logger().warning(f"{self._recording.name}: {note}")
        self.health.show(frames_dropped=self._recording.dropped_frames)
        self.get_logger().info("Finished")
        self.stop.wait(SETTLE_S)
