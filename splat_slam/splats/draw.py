"""Draws plain arrays on either device, without gradients. On the CPU this never loads torch."""

import logging
import time

from splat_slam.arrays import Array
from splat_slam.geometry.camera import Pinhole
from splat_slam.kernels.workers import Workers
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.table import Scene

WARNING_PERIOD_S = 15.0


class Shortage:
    """Counts the times that the GPU's memory ran out, and the CPU did the work instead."""

    problem = "the GPU is out of memory, so the CPU takes over; free some, or lower memory_mb or mapping.pixels"

    def __init__(self) -> None:
        self.count, self.has_drawn, self._warned_at = 0, False, -WARNING_PERIOD_S

    def explains(self, error: RuntimeError) -> bool:
        """torch has a class for its own allocator's failure, and only words for CUDA's."""
        import torch

        return isinstance(error, torch.cuda.OutOfMemoryError) or "out of memory" in str(error)

    def relieve(self) -> None:
        """Call it after the `except` block, whose traceback still holds the tensors."""
        import torch

        from splat_slam.splats import uploads

        self.count, uploads.UPLOADS = self.count + 1, uploads.Uploads()
        torch.cuda.empty_cache()
        if (now := time.monotonic()) - self._warned_at >= WARNING_PERIOD_S:
            self._warned_at = now
            logging.getLogger(__name__).warning(self.problem)


GPU_SHORTAGE = Shortage()


def draw(scene: Scene, camera: Pinhole, filter_px2: float, device: str, workers: Workers) -> Array:
    """An image as `Raster.image` describes it."""
    if device != "cpu":
        try:
            image, GPU_SHORTAGE.has_drawn = _draw_with_torch(scene, camera, filter_px2, device), True
            return image
        except RuntimeError as error:
            # The first drawing is the trial by which the device is chosen, and must fail if it cannot be done.
            if not (GPU_SHORTAGE.has_drawn and GPU_SHORTAGE.explains(error)):
                raise
        GPU_SHORTAGE.relieve()
    return Raster(scene, camera, filter_px2, workers).image


def _draw_with_torch(scene: Scene, camera: Pinhole, filter_px2: float, device: str) -> Array:
    from splat_slam.splats.rasterize import in_camera, rasterize_table, to_numpy
    from splat_slam.splats.uploads import UPLOADS

    return to_numpy(
        rasterize_table(in_camera(UPLOADS.joined(scene.tables, device, scene.degree), scene), camera, filter_px2)
    )
