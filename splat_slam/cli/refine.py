"""splat-slam refine"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from splat_slam.cli.run import finish, ground_truth
from splat_slam.cli.terminal import console, print_table, with_share
from splat_slam.config.settings import Settings
from splat_slam.datasets.subject import Subject, open_subject
from splat_slam.errors import InputError
from splat_slam.evaluation.results import FRAGMENTS, MAP, NAMES, SPLATS
from splat_slam.evaluation.training import Training, write_training
from splat_slam.evaluation.views import Viewer
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.io.map_file import save_map
from splat_slam.io.output import check_output, free_place
from splat_slam.io.ply import write_splats
from splat_slam.kernels.workers import Workers
from splat_slam.map.budget import hold_to_budget
from splat_slam.map.replica import Replica
from splat_slam.map.view import View
from splat_slam.process import catch_stop_signals, claim_process, thread_count
from splat_slam.refining import course, maps
from splat_slam.refining.clock import Clock
from splat_slam.refining.refiner import Refiner
from splat_slam.refining.retake import retake

FIELD = "map.nerf"
SAVING_STEPS, VIEW_STEPS_PER_MEGAPIXEL = 80, {"splats": 10, "nerf": 100}
SHOWN_VIEWS = 8


class RefineOptions(NamedTuple):
    out: Path
    model: str
    holdout: bool
    recording: Path | None
    overwrite: bool


class Model(NamedTuple):
    save: Callable[[Path], Path]
    """Into a folder. Returns the model's own file."""
    draw: Callable[[int], View]
    trajectory: Trajectory
    losses: list[float]
    figures: dict[str, Any]
    fault: InputError | None = None


def refine_model(path: Path, settings: Settings, options: RefineOptions, started: float) -> None:
    """`started` is by `time.monotonic`."""
    claim_process()
    hold_to_budget(settings)
    is_field = options.model == "nerf"
    names = [FIELD] * is_field + [name for name in NAMES if name not in (FRAGMENTS, *(MAP, SPLATS) * is_field)]
    check_output(options.out, names, options.overwrite)
    subject = open_subject(path, options.holdout, options.recording, settings)
    truth, photos = ground_truth(subject.recording) if subject.recording else None, subject.photos.photos
    minutes, kind = settings.refine.minutes, "keyframes" if subject.saved else "photographs"
    for stamp_ns in subject.held_out_stamps_ns & subject.frames.keys():
        subject.frames[stamp_ns]()  # a damaged one fails now, and not after the training
    stop = catch_stop_signals()
    console.print(f"{path}: {len(photos)} {kind}, for {minutes:g} minutes in all. Ctrl-C keeps the best so far.")

    clock, views = Clock(started + 60 * minutes, stop), len(subject.held_out_stamps_ns) + SHOWN_VIEWS
    megapixels = views * max(photo.camera.pinhole.area for photo in photos) / 1e6
    progress = with_share(clock.shares(SAVING_STEPS + VIEW_STEPS_PER_MEGAPIXEL[options.model] * megapixels), "Training")
    workers = Workers(thread_count(settings.threads))
    model = (_train_field if is_field else _train_splats)(subject, settings, progress, workers)

    out = free_place(options.out, names, options.overwrite)
    with console.status("Writing the results"):
        figures = {
            "input": f"{Path(*path.resolve().parts[-2:])}, refined",
            "fps": clock.steps / max(clock.elapsed_s, 1e-9),
            "keyframes": len(photos),
            "optimization_steps": clock.steps,
            "training_s": clock.elapsed_s,
            "model_mb": model.save(out).stat().st_size / 1e6,
        } | model.figures
        viewer = Viewer(model.draw, subject.frames, has_depth=subject.saved is not None)
        paths = subject.trajectory, model.trajectory, truth
        training = Training(*paths, viewer, subject.held_out_stamps_ns, model.losses, figures)
        metrics = write_training(out, training, settings, stop)
    if model.fault:
        raise InputError(f"{model.fault}; the best result before it is in {out}")
    print_table(metrics.rows())
    if metrics.optimization_steps < len(photos) and not metrics.interrupted:
        console.print(f"Warning: there was no time to fit each of the {kind} once; raise --minutes.")
    if subject.held_out_stamps_ns and not (metrics.views or metrics.interrupted):
        console.print("A map does not hold its held-out frames, so the views are scored only with --recording.")
    finish(out, metrics)


def _train_splats(subject: Subject, settings: Settings, progress: Iterable[float], workers: Workers) -> Model:
    refiner = Refiner(subject.photos, subject.replica, settings, workers)
    refined = refiner.train(progress)
    moments = course.corrected(subject.trajectory, refined.shots, refined.depth_m)
    trajectory = course.trajectory_of(moments)
    if subject.saved:
        saved = maps.refined_map(subject.saved, refined, trajectory)
    else:
        saved = maps.map_of_photos(refined, trajectory, sorted(subject.held_out_stamps_ns))
    replica = Replica(saved.snapshot)

    def save(folder: Path) -> Path:
        save_map(folder / MAP, saved)
        write_splats(folder / SPLATS, replica, saved.camera)
        return folder / MAP

    def draw(stamp_ns: int) -> View:
        return retake(replica, refined, moments[stamp_ns], subject.cameras[stamp_ns])

    figures: dict[str, float] = {"gaussians": sum(chunk.count for chunk in saved.snapshot.chunks)}
    figures["optimization_steps"] = len(refiner.losses)
    if refiner.losses and any(moment.velocity.any() for moment in moments.values()):
        times_s = *refined.shutter.timing, refined.shutter.exposure_s
        figures |= {name: 1000 * each for name, each in zip(("readout_ms", "depth_offset_ms", "exposure_ms"), times_s)}
    return Model(save, draw, trajectory, refiner.losses, figures, refiner.fault)


def _train_field(subject: Subject, settings: Settings, progress: Iterable[float], workers: Workers) -> Model:
    from splat_slam.nerf.file import save_field
    from splat_slam.nerf.training import train_field

    field, trajectory = train_field(subject.photos, progress, workers), subject.trajectory
    poses = dict(zip(trajectory.stamps_ns.tolist(), trajectory.T_world_camera))

    def save(folder: Path) -> Path:
        save_field(folder / FIELD, field)
        return folder / FIELD

    return Model(save, lambda stamp_ns: field.view(poses[stamp_ns], subject.cameras[stamp_ns]), trajectory, [], {})
