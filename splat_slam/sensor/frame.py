"""What the camera delivers."""

from dataclasses import dataclass

from splat_slam.arrays import Array
from splat_slam.geometry.trajectory import NS_PER_S


@dataclass(frozen=True)
class Frame:
    """A colour image and the depth image paired with it, both seen through the colour camera's lens."""

    stamp_ns: int
    """When the colour image's middle row was exposed."""
    color: Array
    """uint8 [H, W, 3], RGB."""
    depth_stamp_ns: int
    depth: Array
    """uint16 [H, W], along z; 0 is no reading."""
    depth_unit_m: float

    @property
    def depth_delay_s(self) -> float:
        return (self.depth_stamp_ns - self.stamp_ns) / NS_PER_S
