"""Settings of the generated scenes."""

from typing import Literal

from pydantic import Field

from splat_slam.config.section import Section


class SceneSettings(Section):
    seed: int = Field(default=0, ge=0, description="Chooses the furnishing, the textures and the camera's path.")
    layout: Literal["room", "floor"] = Field(
        default="room", description="One furnished room, or an office floor round a ring of corridors."
    )
    loop_m: float = Field(default=104.0, ge=16, le=1200, description="Length of the floor's ring of corridors.")
    frames: int | None = Field(
        default=None,
        ge=1,
        le=100_000,
        description="Frames to record, at 30 a second. Unset: 300 in the room, and a lap plus 8 m on the floor.",
    )
    width: int = Field(default=640, ge=64, le=4096, description="Image width in pixels.")
    height: int = Field(default=480, ge=64, le=4096, description="Image height in pixels.")
    people: Literal["none", "crossing", "leading"] = Field(
        default="none", description="People who keep crossing the view, or one who walks ahead of the camera."
    )
    move_box_at_s: float | None = Field(
        default=None, ge=0, description="When a box in the first view jumps 0.8 m. Unset: there is no box."
    )
    hazards: bool = Field(
        default=False, description="Adds to the room a 2 cm pole, and a pane so dark that `holes` leaves it no depth."
    )
    odometry: bool = Field(
        default=False, description="Adds wheel odometry that is 2% off in scale and turn, drifts, and is noisy."
    )
    cover_at_s: float | None = Field(default=None, ge=0, description="When the lens is covered for 2 s. Unset: never.")
    noise: bool = Field(
        default=False, description="Adds colour noise, and depth noise that grows with distance squared."
    )
    holes: bool = Field(default=False, description="Drops depth at edges, at grazing angles and on dark surfaces.")
    exposure_changes: bool = Field(default=False, description="Varies the brightness, slowly and in steps.")
    readout_s: float = Field(
        default=0.0, ge=0, le=0.1, description="Rolling shutter: time from the first row to the last."
    )
    depth_delay_s: float = Field(
        default=0.0, ge=-0.016, le=0.016, description="How long after the colour the depth is taken."
    )
