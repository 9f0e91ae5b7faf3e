"""The settings that the ROS nodes add. Every node accepts all of them, so that one file can serve the three."""

from typing import Literal

from pydantic import Field

from splat_slam.config.section import Section
from splat_slam.config.settings import Settings


class RenderSettings(Section):
    max_poses: int = Field(default=64, ge=1, le=10_000, description="A request with more poses is refused.")
    max_pixels: int = Field(default=10_000_000, ge=1, description="A request with more pixels in all is refused.")
    max_queue: int = Field(default=8, ge=1, le=100, description="With this many requests waiting, more are refused.")


class ViewSettings(Section):
    width: int = Field(default=640, ge=16, le=4096, description="Of the live view, in pixels.")
    height: int = Field(default=360, ge=16, le=4096, description="Of the live view, in pixels.")
    field_of_view_deg: float = Field(default=80.0, ge=10, le=140, description="Of the live view, from left to right.")
    rate_hz: float = Field(default=15.0, gt=0, le=120, description="Of the live view, while someone listens.")
    jpeg_quality: int = Field(default=70, ge=1, le=100, description="Of the compressed live view.")
    behind_m: float = Field(default=0.5, ge=0, description="How far behind the camera the live view follows.")
    above_m: float = Field(default=0.2, description="How far above the camera the live view follows.")


class PlaySettings(Section):
    recording: str = Field(default="", description="Any input that `splat-slam run` reads. Empty: the generated room.")
    speed: float = Field(default=1.0, gt=0, le=1000, description="Times the recorded rate.")
    clock: bool = Field(default=False, description="Also publish the recording's time on /clock.")
    wait_s: float = Field(default=120.0, ge=0, description="The longest wait for a subscriber before playing.")


class NodeSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field(default="auto", description="`auto`, `cpu` or `cuda`.")
    base_frame: str = Field(
        default="",
        description="The robot's frame, level at the start. Empty: the root of the camera's static TF tree.",
    )
    camera_frame: str = Field(default="", description="The colour camera's optical frame. Empty: the images' own.")
    map_frame: str = Field(default="map", min_length=1, description="The map's frame.")
    odom_frame: str = Field(default="odom", min_length=1, description="The frame that never jumps.")
    frame_prefix: str = Field(
        default="", description="Goes before `map_frame`, `odom_frame` and `base_frame`, as in `robot1/`."
    )
    tf_mode: Literal["both", "map_to_odom", "none", "external"] = Field(
        default="both",
        description="Which transforms to publish: `both`, `map_to_odom` or `none`. `external` maps from TF's poses.",
    )
    map_folder: str = Field(default="", description="Where maps are saved. Empty: `splat_slam` in ROS's home folder.")
    map_file: str = Field(
        default="", description="A map to load at the start. A render node alone also takes a splat .ply or a .nerf."
    )
    localize: bool = Field(default=False, description="Only find the camera in the loaded map, and never change that.")
    autosave_s: float = Field(
        default=30.0, ge=0, description="Time between saves of a changed map. 0: never, not even on exit."
    )
    cpu_share: float = Field(
        default=0.5, ge=0.01, le=1, description="The mapper improves the picture while it uses less of all the cores."
    )
    update_mb_per_s: float = Field(default=8.0, gt=0, description="The most that map updates may send.")
    cloud_voxel_m: float = Field(
        default=0.02, ge=0.001, description="The point cloud has at most one point in such a cube."
    )
    report_period_s: float = Field(default=1.0, ge=0.02, le=2, description="Time between messages on /diagnostics.")
    render: RenderSettings = RenderSettings()
    view: ViewSettings = ViewSettings()
    play: PlaySettings = PlaySettings()
