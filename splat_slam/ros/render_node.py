"""The render node: a replica of the map or a file in its place, the render service, and the live view."""

import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from sensor_msgs.msg import CameraInfo

from splat_slam.arrays import Pose
from splat_slam.datasets.drawable import Draw, is_picture_only, why_only_drawn
from splat_slam.errors import InputError, blaming
from splat_slam.geometry.camera import Camera
from splat_slam.geometry.pose import T_BODY_OPTICAL
from splat_slam.kernels.workers import Workers
from splat_slam.map.renderer import Renderer, warm_up_renderer
from splat_slam.map.replica import Replica
from splat_slam.planning.space import check_view_count
from splat_slam.process import give_way, thread_count
from splat_slam.ros.jobs import Jobs
from splat_slam.ros.live_view import LiveView
from splat_slam.ros.map_follower import Delivery, MapFollower
from splat_slam.ros.messages import camera_message, float_field, header, image_message, to_pose
from splat_slam.ros.node import SlamNode
from splat_slam.ros.served_file import ServedFile
from splat_slam.ros.transforms import Transforms
from splat_slam.sensor.decode import frame_name, to_camera
from splat_slam.splats.device import choose_device
from splat_slam.srv import Render, ScoreViews

NICENESS = 5  # after tracking, and before mapping
TRANSFORM_WAIT_S, MAX_TRANSFORM_AGE_S = 0.2, 1.5
SCORE_WAIT_S = 35.0  # a map that was just loaded is fused first


class RenderNode(SlamNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("render", stop)
        self._device, self._replica, self._camera = choose_device(self.settings.device), Replica(), CameraInfo()
        workers = Workers(thread_count(self.settings.threads), partial(give_way, NICENESS))
        path = Path(self.settings.map_file).expanduser()
        self._file = ServedFile(self, path, self._device.name, workers) if is_picture_only(path) else None
        self._follower, self._transforms = None if self._file else MapFollower(self), Transforms(self)
        self._view: Draw = self._file.view if self._file else Renderer(self._replica, self._device.name, workers).view
        self._map_replaced_at = 0.0
        if self._file:
            self._take(Delivery(self._file.snapshot, self._file.camera))
        T_map_overview = self._file.T_map_overview if self._file else None
        self._live_view = LiveView(self, self._transforms, self._replica, T_map_overview)
        self._scorer = self.create_client(ScoreViews, "score_views")
        self._jobs = Jobs(self, self.settings.render.max_queue)
        self._jobs.serve(Render, "render", self._render, check=self._check)

    def work(self) -> None:
        give_way(NICENESS)
        warm_up_renderer(self._device.name)
        self.get_logger().info(f"Rendering on {self._device.description}")
        while not self.stop.is_set():
            self._take_updates()
            self._live_view.publish_if_due(self._view, frame_name(self._camera.header.frame_id))
            self._jobs.run_next(wait_s=self._live_view.due_in_s())

    def _take_updates(self) -> None:
        for delivery in self._follower.deliveries() if self._follower else ():
            self._take(delivery)

    def _take(self, delivery: Delivery) -> None:
        update, self._camera = delivery
        if update.epoch != self._replica.epoch:
            self._map_replaced_at = time.monotonic()
        self._replica.apply(update)
        self.health.show(map_epoch=update.epoch, map_version=update.sequence)

    def _check(self, request: Render.Request) -> None:
        """Needs no map and no time, so it refuses at once however long the queue is."""
        limits, count = self.settings.render, len(request.poses)
        if request.scores_only and self._file:
            raise InputError(why_only_drawn(self._file.path, "scores_only"))
        if request.scores_only:
            return check_view_count(count)
        if not 1 <= count <= limits.max_poses:
            raise InputError(f"a request takes 1 to {limits.max_poses} poses (render.max_poses), not {count}")
        if _is_given(request.camera) or self._camera.width:
            drawn = self._camera_of(request).covering_pinhole()  # larger than the image, for a wide lens
            if count * drawn.width * drawn.height > limits.max_pixels:
                views = f"{count} views drawn at {drawn.width}x{drawn.height}"
                raise InputError(f"{views} exceed render.max_pixels, {limits.max_pixels}")
        return None

    def _camera_of(self, request: Render.Request) -> Camera:
        return to_camera(request.camera if _is_given(request.camera) else self._camera)

    def _render(self, request: Render.Request, response: Render.Response) -> None:
        self._take_updates()
        if not self._camera.width:
            source = "; a .splatmap is loaded by the mapping node" if self.settings.map_file else ""
            raise InputError(f"there is no map yet{source}")
        if not _is_given(request.camera):  # the input camera may have become known since
            self._check(request)
        camera = self._camera_of(request)
        T_map_frame, poses = self._map_from(frame_name(request.frame_id)), []
        for number, pose in enumerate(request.poses):
            with blaming(f"pose {number}"):
                poses.append(T_map_frame @ to_pose(pose) @ (T_BODY_OPTICAL if request.body_axes else np.eye(4)))

        response.map_epoch, response.map_version = self._replica.epoch, self._replica.sequence
        (self._score if request.scores_only else partial(self._draw, request.with_normals))(poses, camera, response)

    def _score(self, poses: list[Pose], camera: Camera, response: Render.Response) -> None:
        if not self._scorer.service_is_ready():
            raise InputError("scores need the mapping node, which is not running")
        request = ScoreViews.Request(
            map_from_cameras=float_field(poses, "d"), camera=camera_message(header(0, ""), camera)
        )
        future, done = self._scorer.call_async(request), threading.Event()
        future.add_done_callback(lambda _: done.set())
        deadline = time.monotonic() + SCORE_WAIT_S
        while not done.wait(0.1):
            if self.stop.is_set() or time.monotonic() > deadline or not self._scorer.service_is_ready():
                self._scorer.remove_pending_request(future)
                raise InputError("the mapping node did not score the views")
        if not (scores := future.result()).success:
            raise InputError(scores.message)
        response.map_epoch, response.unseen_volume = scores.map_epoch, scores.unseen_volume
        response.ranking = np.argsort(-np.array(scores.unseen_volume), kind="stable").tolist()

    def _draw(self, with_normals: bool, poses: list[Pose], camera: Camera, response: Render.Response) -> None:
        stamp = header(self.now_ns(), "")
        for pose in poses:
            if self.stop.is_set():  # a NeRF's batch can take longer than launch waits
                raise InputError("the node is stopping")
            view = self._view(pose, camera, with_normals)
            if view.normals is not None:
                response.normals.append(image_message(stamp, view.normals))
            response.color.append(image_message(stamp, view.color))
            response.depth.append(image_message(stamp, view.depth_m))
            response.opacity.append(image_message(stamp, view.opacity))
            response.coverage.append(np.count_nonzero(np.isfinite(view.depth_m)) / view.depth_m.size)
        self.health.count("views rendered", len(poses))

    def _map_from(self, frame: str) -> Pose:
        """A view from where the robot was, or was in another map, would be a false answer."""
        since = max(time.monotonic() - MAX_TRANSFORM_AGE_S, self._map_replaced_at)
        return self._transforms.tree.lookup(self.map_frame, frame or self.map_frame, None, TRANSFORM_WAIT_S, since)


def _is_given(camera: CameraInfo) -> bool:
    return bool(camera.width or camera.height or camera.k.any())
