"""splat-slam view"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import viser
from scipy.spatial.transform import Rotation
from scipy.special import expit

from splat_slam.arrays import Array, Pose
from splat_slam.cli.terminal import console
from splat_slam.cli.web_server import is_loopback, listen, serving, url_of
from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import DEFAULT_CAMERA, open_splats
from splat_slam.errors import InputError
from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import to_position_quaternion
from splat_slam.map.budget import hold_to_budget
from splat_slam.map.keyframe import MAIN
from splat_slam.map.saved import SavedMap
from splat_slam.process import catch_stop_signals, claim_process
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, MEAN, QUAT

# viser sends covariances as float16, which in square metres loses precision below a sigma of 8 mm.
SPLAT_UNIT_M, MAX_SIGMA_UNITS = 1 / 32, 255
MAX_FRUSTUMS, MAX_SEGMENTS = 200, 20_000
FRUSTUM_SIZE_M, LINE_WIDTH_PX = 0.04, 1.5
FRUSTUM_COLOR, TRAJECTORY_COLOR = (51, 153, 255), (255, 170, 0)
NEAR_SHARE = 0.15
"""Of a keyframe's depth. Nothing closer is drawn, or the neighbours' frustums would cross its view."""
OVERVIEW_NEAR_SHARE = 0.01
MIN_UPRIGHT = 0.1
"""A camera whose y axis has less of a vertical part than this looks straight up or down."""


class Viewpoint(NamedTuple):
    T_world_camera: Pose
    pinhole: Pinhole
    depth_m: float
    near_share: float = NEAR_SHARE

    @property
    def fov(self) -> float:
        """Vertical, in radians."""
        return 2 * math.atan(self.pinhole.height / (2 * self.pinhole.fy))

    @property
    def up(self) -> Array:
        """The map's own where it can be, so that dragging turns about the vertical."""
        down = self.T_world_camera[:3, 1]
        return np.array([0.0, 0.0, 1.0]) if abs(down[2]) > MIN_UPRIGHT else -down

    def aim(self, camera: Any) -> None:
        """viser's initial and live cameras share all but the name for `up`."""
        forward, position = self.T_world_camera[:3, 2:].T
        camera.position, camera.look_at, camera.fov = position, position + self.depth_m * forward, self.fov
        camera.near = self.near_share * self.depth_m


def serve_map(map_file: Path, host: str, port: int) -> None:
    claim_process()
    hold_to_budget(Settings())
    with listen(host, port) as listener:
        splats = open_splats(map_file)
        saved, replica = splats.saved, splats.replica
        if not (count := sum(chunk.count for chunk in replica.chunks())):
            raise InputError(f"{map_file}: holds no Gaussians to show")
        stop = catch_stop_signals()
        with serving(listener) as server:
            # The label is plain text. A name that is not UTF-8 could not be sent as it is.
            server.gui.set_panel_label(map_file.name.encode(errors="replace").decode())
            _add_toggle(server, "Gaussians", _add_gaussians(server, replica.tables()))
            if saved:
                _add_toggle(server, "Trajectory", _add_trajectory(server, saved.trajectory().T_world_camera))
            if saved and (viewpoints := _viewpoints(saved)):
                _add_toggle(server, "Keyframes", _add_frustums(server, viewpoints))
                _add_slider(server, viewpoints)
                first = viewpoints[0]
            else:
                T_world_camera, depth_m = splats.overview()
                first = Viewpoint(T_world_camera, DEFAULT_CAMERA.pinhole, depth_m, OVERVIEW_NEAR_SHARE)
            first.aim(server.initial_camera)
            server.initial_camera.up = first.up
            if not is_loopback(listener.getsockname()[0]):
                console.print("Warning: there is no password, so whoever can reach this address can copy the map.")
            console.print(f"Showing {count:,} Gaussians at {url_of(listener)} (Ctrl-C stops)")
            for note in splats.notes:
                console.print(note)
            stop.wait()


def _viewpoints(saved: SavedMap) -> list[Viewpoint]:
    """Of the keyframes whose place is known."""
    anchors, fragments = saved.snapshot.anchors, saved.snapshot.fragments
    placed = [keyframe for keyframe in saved.keyframes if fragments.get(keyframe.id, MAIN) == MAIN]
    return [Viewpoint(anchors[keyframe.id], keyframe.camera.pinhole, keyframe.depth_m) for keyframe in placed]


def _splats(table: Array) -> tuple[Array, Array, Array, Array]:
    """Centres [N, 3] and covariances [N, 3, 3] in SPLAT_UNIT_M, colours [N, 3] and opacities [N, 1]."""
    sigmas = np.minimum(np.exp(table[LOG_SCALE].T) / SPLAT_UNIT_M, MAX_SIGMA_UNITS)
    axes = Rotation.from_quat(np.roll(table[QUAT].T, -1, axis=1)).as_matrix() * sigmas[:, None]
    covariances = (axes @ axes.transpose(0, 2, 1)).astype(np.float16)
    return table[MEAN].T / SPLAT_UNIT_M, covariances, table[COLOR].T.clip(0, 1), expit(table[LOGIT].T)


def _add_gaussians(server: viser.ViserServer, tables: Iterable[Array]) -> viser.SceneNodeHandle:
    centers, covariances, rgbs, opacities = map(np.concatenate, zip(*map(_splats, tables)))
    return server.scene.add_gaussian_splats(
        "/gaussians", centers=centers, covariances=covariances, rgbs=rgbs, opacities=opacities, scale=SPLAT_UNIT_M
    )


def _add_trajectory(server: viser.ViserServer, T_world_camera: Array) -> viser.SceneNodeHandle:
    points = T_world_camera[:: len(T_world_camera) // MAX_SEGMENTS + 1, :3, 3]
    segments = np.stack([points[:-1], points[1:]], axis=1)
    return server.scene.add_line_segments(
        "/trajectory", points=segments, colors=TRAJECTORY_COLOR, thickness=LINE_WIDTH_PX, thickness_units="screen"
    )


def _add_frustums(server: viser.ViserServer, viewpoints: list[Viewpoint]) -> viser.SceneNodeHandle:
    group = server.scene.add_frame("/keyframes", show_axes=False)
    for number in range(0, len(viewpoints), math.ceil(len(viewpoints) / MAX_FRUSTUMS)):
        viewpoint = viewpoints[number]
        *position, x, y, z, w = to_position_quaternion(viewpoint.T_world_camera)
        frustum = server.scene.add_camera_frustum(
            f"/keyframes/{number + 1}",
            fov=viewpoint.fov,
            aspect=viewpoint.pinhole.width / viewpoint.pinhole.height,
            scale=FRUSTUM_SIZE_M,
            thickness=LINE_WIDTH_PX,
            thickness_units="screen",
            color=FRUSTUM_COLOR,
            wxyz=(w, x, y, z),
            position=position,
            cast_shadow=False,
        )
        frustum.on_click(lambda event, viewpoint=viewpoint: _look_from(viewpoint, event.client))
    return group


def _add_slider(server: viser.ViserServer, viewpoints: list[Viewpoint]) -> None:
    """It also reaches the keyframes that have no frustum."""
    slider = server.gui.add_slider("Look from", min=1, max=len(viewpoints), step=1, initial_value=1)
    slider.on_update(lambda event: _look_from(viewpoints[slider.value - 1], event.client))


def _add_toggle(server: viser.ViserServer, label: str, node: viser.SceneNodeHandle) -> None:
    checkbox = server.gui.add_checkbox(label, initial_value=True)
    checkbox.on_update(lambda _: setattr(node, "visible", checkbox.value))


def _look_from(viewpoint: Viewpoint, client: viser.ClientHandle) -> None:
    with client.atomic():
        viewpoint.aim(client.camera)
        client.camera.up_direction = viewpoint.up
