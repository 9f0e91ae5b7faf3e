"""The commands and their arguments. Each imports its work only when called, so that help and errors come at once."""

import sys
import time
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from splat_slam.errors import InputError

app = typer.Typer(
    help="Online Gaussian SLAM for RGB-D cameras.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class DeviceChoice(str, Enum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class ModelChoice(str, Enum):
    splats = "splats"
    nerf = "nerf"


MapFile = Annotated[Path, typer.Argument(metavar="MAP", help="A .splatmap file, or a splat .ply from any tool.")]
DrawableFile = Annotated[Path, typer.Argument(metavar="MAP", help="A .splatmap, a splat .ply or a .nerf file.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace results that are already there.")]
Device = Annotated[DeviceChoice, typer.Option(help="auto takes CUDA where it is known to work.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")]


@app.command()
def run(
    out: Out,
    recording: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help="A folder or a bag. Left out: the generated room.")
    ] = None,
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Keep every tenth frame from the map, and draw it.")
    ] = False,
    preload: Annotated[bool, typer.Option("--preload", help="Decode all frames before the clock starts.")] = False,
    device: Device = DeviceChoice.auto,
    config: Config = None,
    assignments: Set = None,
    map_file: Annotated[Path | None, typer.Option("--map", metavar="FILE", help="A saved map to go on from.")] = None,
    localize: Annotated[bool, typer.Option("--localize", help="Only find the camera in the --map.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Turn a recording into a trajectory, a map and a report."""
    from splat_slam.cli.run import RunOptions, run_slam
    from splat_slam.cli.settings import gather_settings

    options = RunOptions(out, holdout, preload, device.value, overwrite, map_file, localize)
    run_slam(recording, gather_settings(config, assignments), options)


@app.command()
def refine(
    source: Annotated[Path, typer.Argument(metavar="MAP_OR_COLMAP_FOLDER", help="A .splatmap, or posed photographs.")],
    out: Out,
    model: Annotated[ModelChoice, typer.Option(help="A NeRF is small, and slow to draw.")] = ModelChoice.splats,
    minutes: Annotated[float | None, typer.Option(metavar="N", help="The time for all of it. Left out: 10.")] = None,
    holdout: Annotated[
        bool,
        typer.Option("--holdout", help="Draw the frames that the run held out, or hold out every tenth photograph."),
    ] = False,
    recording: Annotated[
        Path | None, typer.Option(metavar="INPUT", help="What the map was made from, only to score the result.")
    ] = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a map, or posed photographs, into the best picture that they allow."""
    started = time.monotonic()
    from splat_slam.cli.refine import RefineOptions, refine_model
    from splat_slam.cli.settings import gather_settings

    settings = gather_settings(config, (assignments or []) + [f"refine.minutes={minutes}"] * (minutes is not None))
    refine_model(source, settings, RefineOptions(out, model.value, holdout, recording, overwrite), started)


@app.command()
def render(
    map_file: DrawableFile,
    poses: Annotated[Path, typer.Option(metavar="TUM_FILE", help="Lines of `seconds tx ty tz qx qy qz qw`.")],
    out: Out,
    camera: Annotated[Path | None, typer.Option(metavar="YAML", help="Left out: the map's own camera.")] = None,
    device: Device = DeviceChoice.auto,
    overwrite: Overwrite = False,
) -> None:
    """Draw a saved map's colour and depth from given poses."""
    from splat_slam.cli.render import render_poses

    render_poses(map_file, poses, camera, out, device.value, overwrite)


@app.command()
def export(
    map_file: MapFile,
    splats: Annotated[Path | None, typer.Option(metavar="F.ply", help="The Gaussians, for splat viewers.")] = None,
    mesh: Annotated[Path | None, typer.Option(metavar="F.ply", help="A coloured mesh.")] = None,
    cloud: Annotated[Path | None, typer.Option(metavar="F.ply", help="A coloured point cloud.")] = None,
    grid: Annotated[Path | None, typer.Option(metavar="F.yaml", help="A map for Nav2, with F.pgm.")] = None,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a saved map in forms that other programs open."""
    from splat_slam.cli.export import Targets, export_map
    from splat_slam.cli.settings import gather_settings

    export_map(map_file, Targets(splats, mesh, cloud, grid), gather_settings(config, assignments), overwrite)


@app.command()
def view(
    map_file: MapFile,
    host: Annotated[str, typer.Option(help="Any other address shows the map to whoever can reach it.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="If it is taken, the next free one.")] = 8080,
) -> None:
    """Show a saved map's Gaussians, trajectory and keyframes in a browser."""
    from splat_slam.cli.view import serve_map

    serve_map(map_file, host, port)


@app.command()
def generate(
    out: Out,
    colmap: Annotated[bool, typer.Option("--colmap", help="Instead, as posed photographs with sparse points.")] = False,
    config: Config = None,
    assignments: Set = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the generated room as a recording in the TUM layout."""
    from splat_slam.cli.generate import generate_room
    from splat_slam.cli.settings import gather_settings

    generate_room(gather_settings(config, assignments), out, colmap, overwrite)


@app.command()
def doctor(
    device: Device = DeviceChoice.auto,
    ros: Annotated[bool, typer.Option("--ros", help="Instead, listen to the camera and say what to change.")] = False,
    seconds: Annotated[float, typer.Option(min=2, max=600, metavar="N", help="How long --ros listens.")] = 4.0,
    assignments: Set = None,
) -> None:
    """Report the device and back end, and compile the kernels ahead of a run."""
    from splat_slam.cli.doctor import examine, examine_ros

    if ros:
        examine_ros(seconds, assignments or [])
    elif assignments:
        raise InputError("doctor takes --set only with --ros")
    else:
        examine(device.value)


def main() -> None:
    try:
        sys.exit(app(prog_name="splat-slam", standalone_mode=False))
    except (InputError, OSError) as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except (typer.Abort, KeyboardInterrupt):
        _fail("interrupted", 130)


def _fail(message: str, status: int) -> None:
    print("splat-slam:", *message.splitlines(), file=sys.stderr)
    sys.exit(status)
