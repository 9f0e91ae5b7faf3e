"""Plays a recording as a camera would publish it, and then exits."""

import threading
import time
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


class PlayNode(SlamNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("play", stop)
        play = self.settings.play
        self._recording = open_recording(Path(play.recording).expanduser() if play.recording else None, self.settings)
        camera_frame = self.settings.camera_frame or self.settings.frame_prefix + FRAME
        self._camera = CameraOutput(self, self._recording.camera, camera_frame)
        self._clock_publisher = self.create_publisher(Clock, "/clock", qos.NEWEST) if play.clock else None

    def work(self) -> None:
        deadline = time.monotonic() + self.settings.play.wait_s
        while not self._camera.is_heard and time.monotonic() < deadline and not self.stop.wait(0.05):
            pass
        self.stop.wait(SETTLE_S)
        stamps_ns, started = self._recording.stamps_ns, None
        notes = list(self._recording.notes)
        for note in notes:
            self.get_logger().info(f"{self._recording.name}: {note}")
        self.get_logger().info(f"Playing {len(stamps_ns)} frames of {self._recording.name}")
        for frame in read_frames(self._recording, threads=1):
            started = started or time.monotonic()
            due = started + (frame.stamp_ns - stamps_ns[0]) / NS_PER_S / self.settings.play.speed
            if self.stop.wait(due - time.monotonic()):
                return
            if self._clock_publisher:
                self._clock_publisher.publish(Clock(clock=time_message(frame.stamp_ns)))
            self._camera.publish(frame)
            self.health.count("frames played")
        for note in list(self._recording.notes)[len(notes) :]:
            self.get_logger().warning(f"{self._recording.name}: {note}")
        self.health.show(frames_dropped=self._recording.dropped_frames)
        self.get_logger().info("Finished")
        self.stop.wait(SETTLE_S)
