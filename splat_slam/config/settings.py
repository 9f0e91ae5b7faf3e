"""Every setting, declared once. `--set`, config files and the reference page all derive from these classes."""

from typing import Literal

from pydantic import Field, model_validator

from splat_slam.config.scene import SceneSettings
from splat_slam.config.section import Section


class InputSettings(Section):
    depth_units_per_m: float | None = Field(
        default=None,
        gt=0,
        description="Depth image values in a metre. Unset: `depth_units_per_m` in camera.yaml, or else 5000 for the "
        "TUM layout, 6553.5 for Replica, and otherwise 1000, or 1 for floats.",
    )
    max_pair_gap_s: float = Field(
        default=0.02,
        gt=0,
        le=0.15,
        description="Colour pairs only with depth closer in time than this. In a bag where most would not, and unless "
        "it is set, it grows with the time between images, up to 0.12.",
    )
    rate_hz: float = Field(
        default=30.0, gt=0, le=1000, description="Frame rate of folders whose file names are not times."
    )
    mask_file: str = Field(
        default="", description="An image that is not black where the camera's is to be ignored, as on a robot's arm."
    )
    rectified: bool | None = Field(
        default=None,
        description="Colour is rectified, so CameraInfo's P applies, not K and D. Unset: if its topic is named so.",
    )
    registered: bool = Field(
        default=False, description="Depth is aligned to colour, whatever its own frame and calibration say."
    )
    axes: Literal["auto", "optical", "body"] = Field(
        default="auto",
        description="Of the images' frame: `optical` has z forward, and `body` x. `auto` takes `body` if the frame's "
        "name lacks `optical` and its z points up from the base.",
    )
    color_topic: str = Field(default="", description="In a bag. Empty: found by its encoding and name.")
    depth_topic: str = Field(default="", description="In a bag. Empty: found likewise.")
    color_info_topic: str = Field(default="", description="In a bag. Empty: the CameraInfo beside the colour.")
    depth_info_topic: str = Field(default="", description="In a bag. Empty: the CameraInfo beside the depth, if any.")
    odometry_topic: str = Field(default="", description="In a bag: the wheels', or `none`. Empty: the only one.")
    imu_topic: str = Field(default="", description="In a bag, or `none`. Empty: the only one.")


class SensorSettings(Section):
    min_depth_m: float = Field(default=0.1, ge=0.05, description="Nearer depth readings are ignored.")
    max_depth_m: float = Field(default=8.0, gt=0, description="Farther depth readings are ignored.")
    readout_s: float | None = Field(
        default=None,
        ge=-0.1,
        le=0.1,
        description="Time from the first row of an image to its last, or 0 for a global shutter. Unset: estimated.",
    )
    depth_offset_s: float | None = Field(
        default=None,
        ge=-0.1,
        le=0.1,
        description="How much later than its stamp says a depth image is taken, by colour's clock. Unset: estimated.",
    )

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> "SensorSettings":
        if self.min_depth_m >= self.max_depth_m:
            raise ValueError("min_depth_m must be less than max_depth_m")
        return self


class TrackingSettings(Section):
    pixels: int = Field(
        default=76_800, ge=2_000, le=4_000_000, description="Images are reduced to about this many pixels."
    )
    keyframe_spacing: float = Field(
        default=0.2,
        gt=0,
        le=0.5,
        description="How far the view moves between keyframes: radians, plus distance over depth.",
    )
    min_inlier_share: float = Field(
        default=0.5, ge=0, le=1, description="A frame is lost when less of it agrees with the map."
    )
    new_fragment_after_s: float = Field(
        default=1.0, ge=0, description="A camera that sees well and stays lost for this long starts a new fragment."
    )


class MappingSettings(Section):
    pixels: int | None = Field(
        default=None,
        ge=2_000,
        le=4_000_000,
        description="About how many pixels a step draws. Unset: by `quality` on the CPU, and all on a GPU.",
    )
    frames_per_update: int = Field(
        default=6, ge=1, le=100, description="Frames between the map updates that the tracker gets, offline."
    )
    final_steps: int | None = Field(
        default=None, ge=0, le=1_000_000, description="Steps after the last frame. Unset: by `quality`."
    )


class PlanningSettings(Section):
    voxel_m: float = Field(default=0.05, ge=0.02, le=0.2, description="The side of a voxel, and of a grid cell.")
    range_m: float = Field(default=5.0, ge=0.5, le=10, description="Depth is trusted for planning up to here.")
    robot_radius_m: float = Field(
        default=0.1, ge=0, le=2, description="Unseen space that the robot has filled counts as free, so never round up."
    )
    robot_height_m: float | None = Field(
        default=None,
        gt=0,
        le=3,
        description="From the floor. Unset: obstacles count up to 1 m, and the robot fills the lowest 0.2 m.",
    )
    step_m: float = Field(
        default=0.1, ge=0.03, le=0.5, description="What is higher or deeper than this, from the floor, is an obstacle."
    )
    base_height_m: float | None = Field(
        default=None,
        ge=0,
        le=3,
        description="Above the floor, of the frame that `odometry` gives; in a recording, of the camera. Unset: a "
        "`base_frame` is on the floor, and anything else is taken to be held in the hand.",
    )

    @property
    def body_height_m(self) -> float:
        return self.robot_height_m or 0.2

    @property
    def band_top_m(self) -> float:
        return max(self.robot_height_m or 1.0, self.step_m + self.voxel_m)


class RefineSettings(Section):
    minutes: float = Field(default=10.0, gt=0, le=10_000, description="For all of `refine`, from start to last file.")
    max_gaussians: int = Field(default=500_000, ge=1000, le=20_000_000, description="Their number grows no further.")
    degree: int = Field(default=3, ge=0, le=3, description="Of the spherical harmonics. 0 makes the smallest map.")


class Settings(Section):
    quality: float = Field(
        default=1.0, ge=0.05, le=100, description="Scales the work put into the picture: more is sharper and slower."
    )
    threads: int | None = Field(
        default=None, ge=1, le=256, description="Threads for the CPU kernels. Unset: one a core, up to 8."
    )
    memory_mb: float = Field(
        default=400.0, ge=1, description="The most that a process holds of Gaussians and images. The rest is on disk."
    )
    input: InputSettings = InputSettings()
    sensor: SensorSettings = SensorSettings()
    tracking: TrackingSettings = TrackingSettings()
    mapping: MappingSettings = MappingSettings()
    planning: PlanningSettings = PlanningSettings()
    refine: RefineSettings = RefineSettings()
    scene: SceneSettings = SceneSettings()
