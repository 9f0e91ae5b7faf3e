"""The figures of one run: metrics.json, and the table that people read."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import BaseModel


class Shown(NamedTuple):
    title: str
    format: str = "{:,}"


class Metrics(BaseModel):
    """A figure that does not apply to the run is left out of the file."""

    input: str
    device: str
    interrupted: bool
    frames: Annotated[int, Shown("Frames")]
    lost_frames: Annotated[int | None, Shown("Lost, with no pose")] = None
    weak_frames: Annotated[int | None, Shown("Weak, with a loose direction")] = None
    adrift_frames: Annotated[int | None, Shown("In fragments that never joined the map")] = None
    loops: Annotated[int | None, Shown("Loops closed")] = None
    relocalizations: Annotated[int | None, Shown("Times found again")] = None
    gated_priors: Annotated[int | None, Shown("Odometry and IMU steps left out as wrong")] = None
    dropped_frames: Annotated[int | None, Shown("Dropped: bad stamp, unreadable, or no depth near")] = None
    fps: Annotated[float, Shown("Rate", "{:.1f} frames/s")]
    tracking_ms: Annotated[float | None, Shown("Tracking, a frame", "{:.1f} ms")] = None
    mapping_ms: Annotated[float | None, Shown("Mapping, a frame", "{:.1f} ms")] = None
    peak_memory_mb: Annotated[float, Shown("Peak memory", "{:.0f} MB")]
    paged_mb: Annotated[int | None, Shown("On disk, beyond the memory budget", "{:,} MB")] = None
    gaussians: Annotated[int | None, Shown("Gaussians")] = None
    keyframes: Annotated[int, Shown("Keyframes kept")]
    optimization_steps: Annotated[int, Shown("Optimisation steps")]
    skipped_steps: Annotated[int | None, Shown("Steps skipped for a bad gradient")] = None
    gpu_shortages: Annotated[int | None, Shown("Times out of GPU memory")] = None
    readout_ms: Annotated[float | None, Shown("Shutter readout", "{:.1f} ms")] = None
    depth_offset_ms: Annotated[float | None, Shown("Depth, later than its stamp", "{:.1f} ms")] = None
    exposure_ms: Annotated[float | None, Shown("Exposure time", "{:.1f} ms")] = None
    training_s: Annotated[float | None, Shown("Training", "{:.0f} s")] = None
    model_mb: Annotated[float | None, Shown("The model's file", "{:.1f} MB")] = None
    ate_cm: Annotated[float | None, Shown("Trajectory error (ATE)", "{:.2f} cm")] = None
    views: Annotated[int | None, Shown("Held-out views")] = None
    psnr_db: Annotated[float | None, Shown("PSNR, exposure fitted", "{:.1f} dB")] = None
    psnr_raw_db: Annotated[float | None, Shown("PSNR, whole image", "{:.1f} dB")] = None
    depth_median_cm: Annotated[float | None, Shown("Median depth error", "{:.2f} cm")] = None
    depth_within_2pc: Annotated[float | None, Shown("Share of depth within 2%", "{:.3f}")] = None

    def rows(self) -> Iterator[tuple[str, str]]:
        """Titles and formatted values, without the counts that are zero."""
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if field.metadata and value is not None and not (isinstance(value, int) and value == 0):
                is_step_rate = name == "fps" and self.training_s is not None
                yield (
                    "Rate of fitting" if is_step_rate else field.metadata[0].title,
                    field.metadata[0].format.format(value),
                )
