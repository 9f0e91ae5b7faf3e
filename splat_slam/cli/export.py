"""splat-slam export"""

from pathlib import Path
from typing import NamedTuple

from splat_slam.cli.terminal import console, with_progress
from splat_slam.config.settings import Settings
from splat_slam.datasets.drawable import check_keyframes, is_picture_only, open_splats, why_only_drawn
from splat_slam.errors import InputError
from splat_slam.io.nav_map import image_path, write_nav_map
from splat_slam.io.output import check_output
from splat_slam.io.ply import write_mesh, write_splats
from splat_slam.kernels.workers import Workers
from splat_slam.map.budget import hold_to_budget
from splat_slam.map.saved import SavedMap
from splat_slam.planning.layer import space_of
from splat_slam.planning.mesh import mesh_of
from splat_slam.process import claim_process, thread_count


class Targets(NamedTuple):
    splats: Path | None
    mesh: Path | None
    cloud: Path | None
    grid: Path | None


def export_map(map_file: Path, targets: Targets, settings: Settings, overwrite: bool) -> None:
    claim_process()
    hold_to_budget(settings)
    files = _check(targets, overwrite)
    built = [f"--{name}" for name, path in targets._asdict().items() if path and name != "splats"]
    if built and is_picture_only(map_file):
        raise InputError(why_only_drawn(map_file, built[0]))
    splats = open_splats(map_file)
    for note in splats.notes:
        console.print(note)
    if splats.saved and built:
        _export_surfaces(map_file, check_keyframes(map_file, splats.saved, built[0]), targets, settings)
    if targets.splats:
        write_splats(targets.splats, splats.replica, splats.camera)
    console.print("Wrote", ", ".join(str(file.absolute()) for file in files))


def _export_surfaces(map_file: Path, saved: SavedMap, targets: Targets, settings: Settings) -> None:
    if targets.grid:
        with console.status("Fusing the keyframes"):
            ground = space_of(saved, settings).ground
        if not ground:
            raise InputError(f"{map_file}: shows no floor; if the camera was on a robot, set planning.base_height_m")
        write_nav_map(targets.grid, ground)
    if targets.mesh or targets.cloud:
        workers = Workers(thread_count(settings.threads))
        mesh = mesh_of(saved, settings, workers, lambda items: with_progress(items, len(items), "Meshing"))
        for path, faces in (targets.mesh, mesh.faces), (targets.cloud, None):
            if path:
                write_mesh(path, mesh.vertices, mesh.colors, faces)


def _check(targets: Targets, overwrite: bool) -> list[Path]:
    given = {name: path for name, path in targets._asdict().items() if path}
    if not given:
        raise InputError("name a file to write, with --splats, --mesh, --cloud or --grid")
    for name, path in given.items():
        if path.suffix.lower() not in (suffixes := (".yaml", ".yml") if name == "grid" else (".ply",)):
            raise InputError(f"--{name} takes a {suffixes[0]} file, not {path}")
    files = [*given.values(), *([image_path(targets.grid)] if targets.grid else [])]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("each export needs a file of its own")
    for file in files:
        check_output(file.parent, [file.name], overwrite)
    return files
