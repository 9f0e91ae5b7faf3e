"""The voxel layer and the mesh, against exact geometry or held-out frames; and the time that planners wait.

bench/planning.py generated [--seeds 3] [--set KEY=VALUE]...
bench/planning.py recording RECORDING
bench/planning.py services MAP
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from common import COMMAND, median_ms, run, show
from scipy.spatial import KDTree

from splat_slam.config.scene import SceneSettings
from splat_slam.config.settings import Settings
from splat_slam.datasets.open import open_recording
from splat_slam.datasets.room.recording import RoomRecording
from splat_slam.geometry.pose import invert, transform
from splat_slam.io.map_file import load_map
from splat_slam.kernels.compiler import kernel
from splat_slam.planning.layer import space_of
from splat_slam.planning.paths import Outcome, check_path
from splat_slam.process import claim_process

PATHS, SPARE_M = 10_000, 0.1


def export_mesh(out: Path) -> trimesh.Trimesh:
    started = time.perf_counter()
    command = *COMMAND, "export", out / "map.splatmap", "--mesh", out / "mesh.ply", "--overwrite"
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    show("export --mesh, s", time.perf_counter() - started)
    return trimesh.load(out / "mesh.ply", process=False)


class Witness:
    """What the camera saw, from its true poses and without noise, at some stamps."""

    def __init__(self, scene: dict[str, object], stamps_ns: list[int]) -> None:
        recording = RoomRecording(SceneSettings(**scene | {"noise": False}))
        self.camera, poses = recording.camera.pinhole, recording.ground_truth().T_world_camera
        frames = ((poses[index], recording.read(index)) for index in map(recording.stamps_ns.index, stamps_ns))
        self.views = [(T, frame.depth * np.float32(frame.depth_unit_m)) for T, frame in frames]

    def surface(self) -> np.ndarray:
        """One point in each centimetre cube."""
        rays = self.camera.rays(self.camera.pixels())[::4, ::4]
        points = np.vstack([transform(T, (rays * z[::4, ::4, None])[z[::4, ::4] > 0]) for T, z in self.views])
        return points[np.unique(np.floor(points * 100) @ (1e10, 1e5, 1), return_index=True)[1]]

    def saw_through(self, points: np.ndarray) -> np.ndarray:
        seen = np.zeros(len(points), bool)
        for T, depth_m in self.views:
            _mark_seen(points, self.camera.K @ invert(T)[:3], depth_m.clip(max=Settings().planning.range_m), seen)
        return seen


@kernel
def _mark_seen(points: np.ndarray, P: np.ndarray, depth_m: np.ndarray, seen: np.ndarray) -> None:
    for at in np.flatnonzero(~seen):
        x, y, z = points[at, 0], points[at, 1], points[at, 2]
        w = P[2, 0] * x + P[2, 1] * y + P[2, 2] * z + P[2, 3]
        u, v = (
            (P[0, 0] * x + P[0, 1] * y + P[0, 2] * z + P[0, 3]) / w,
            (P[1, 0] * x + P[1, 1] * y + P[1, 2] * z + P[1, 3]) / w,
        )
        if w > 0 and 0 < u + 0.5 < depth_m.shape[1] and 0 < v + 0.5 < len(depth_m):
            seen[at] = w < depth_m[int(v + 0.5), int(u + 0.5)]


def generated(out: Path, arguments: argparse.Namespace) -> None:
    """A path has room to spare if its ball, grown by that, touches nothing and lies in space that was seen."""
    for seed in range(arguments.seeds):
        scene = {"seed": seed, "frames": 540, "noise": True, "holes": True, "hazards": True}
        scene |= dict(each.split("=") for each in arguments.set)
        print(scene)
        run(out, **scene)
        saved, truth = load_map(out / "map.splatmap"), RoomRecording(SceneSettings(**scene))
        witness = Witness(scene, truth.stamps_ns[::5])
        T_true_map = truth.ground_truth().T_world_camera[0] @ invert(saved.trajectory().T_world_camera[0])
        vertices, surface = transform(T_true_map, export_mesh(out).vertices), witness.surface()
        show("mesh accuracy: mean distance from the true surface, cm", 100 * truth.scene.distance(vertices[::7]).mean())
        gaps_m = KDTree(vertices, balanced_tree=False).query(surface[::5], distance_upper_bound=0.02)[0]
        show("mesh completeness at 2 cm", np.isfinite(gaps_m).mean())

        started = time.perf_counter()
        space, random = space_of(saved, Settings()), np.random.default_rng(seed)
        show("the layer, ms a keyframe", 1000 * (time.perf_counter() - started) / len(saved.keyframes))
        points = random.uniform(surface.min(axis=0), surface.max(axis=0), (100_000, 3))
        true_m, in_map = truth.scene.signed_distance(points), transform(invert(T_true_map), points)
        safe, solid = space.distances(in_map), space.distances(in_map, allow_unknown=True)
        show("distance, most that it overstates, cm", 100 * (safe.distance_m - true_m)[safe.known & (true_m > 0)].max())
        errors_m = np.abs(solid.distance_m - KDTree(surface, balanced_tree=False).query(points)[0])[solid.known]
        show("distance to seen surfaces: share within a voxel", np.mean(errors_m < space.settings.voxel_m))
        show("distance to seen surfaces: median error, cm", 100 * np.median(errors_m))

        starts, radii_m = points[witness.saw_through(points)][:PATHS], random.uniform(0.02, 0.25, PATHS)
        ways = random.normal(0, (0.3, 0.3, 0.15), (PATHS, 2, 3)).cumsum(axis=1)
        paths = np.concatenate([starts[:, None], starts[:, None] + ways], axis=1)
        shares = np.linspace(0, 1, 40)[:, None]
        samples = np.hstack([paths[:, [leg]] * (1 - shares) + paths[:, [leg + 1]] * shares for leg in (0, 1)])
        clearances_m = truth.scene.signed_distance(samples).reshape(PATHS, -1).min(axis=1) - radii_m
        checks = (check_path(space, transform(invert(T_true_map), path), r) for path, r in zip(paths, radii_m))
        is_safe, roomy = np.array([each.outcome is Outcome.SAFE for each in checks]), clearances_m > SPARE_M
        show(f"of {np.sum(clearances_m < 0)} paths that collide, called safe", np.sum(is_safe & (clearances_m < 0)))
        show("least true clearance of a path called safe, cm", 100 * clearances_m[is_safe].min())
        shell = random.normal(size=(roomy.sum(), 80, 40, 3))
        shell *= (radii_m[roomy, None, None, None] + SPARE_M) / np.linalg.norm(shell, axis=3, keepdims=True)
        from_keyframes = Witness(scene, [each.frame.stamp_ns for each in saved.keyframes])
        for name, judge in ("any frame", witness), ("keyframes", from_keyframes):
            seen = judge.saw_through((samples[roomy, :, None] + shell).reshape(-1, 3)).reshape(len(shell), -1).all(1)
            show(f"of {seen.sum()} with room to spare, seen by {name}: safe", is_safe[roomy][seen].mean())


@kernel
def _draw_triangles(points: np.ndarray, faces: np.ndarray, inverse_depth: np.ndarray) -> None:
    """`points` are u, v and inverse depth."""
    for face in faces:
        (au, av, aw), (bu, bv, bw), (cu, cv, cw) = points[face[0]], points[face[1]], points[face[2]]
        area = (bu - au) * (cv - av) - (cu - au) * (bv - av)
        if min(aw, bw, cw) <= 0 or area == 0:
            continue
        for v in range(max(0, int(min(av, bv, cv))), min(len(inverse_depth), int(max(av, bv, cv)) + 1)):
            for u in range(max(0, int(min(au, bu, cu))), min(inverse_depth.shape[1], int(max(au, bu, cu)) + 1)):
                b, c = (
                    ((u - au) * (cv - av) - (cu - au) * (v - av)) / area,
                    ((bu - au) * (v - av) - (u - au) * (bv - av)) / area,
                )
                if b >= 0 and c >= 0 and b + c <= 1:
                    inverse_depth[v, u] = max(inverse_depth[v, u], aw + b * (bw - aw) + c * (cw - aw))


def recording(out: Path, arguments: argparse.Namespace) -> None:
    run(out, arguments.path, "--holdout")
    mesh, saved, source = export_mesh(out), load_map(out / "map.splatmap"), open_recording(arguments.path, Settings())
    ideal, shares = saved.camera.covering_pinhole(), []
    u, v = np.rint(saved.camera.pixels_in(ideal)).astype(int).transpose(2, 0, 1)
    for stamp_ns in saved.held_out_stamps_ns:
        local = transform(invert(saved.poses[stamp_ns].in_world(saved.snapshot.anchors)), np.asarray(mesh.vertices))
        drawn, frame = np.full((ideal.height, ideal.width), 1e-9), source.read(source.stamps_ns.index(stamp_ns))
        inverse_z = np.where(local[:, 2] > 0.05, 1 / local[:, 2], 0)
        _draw_triangles(np.column_stack([ideal.project(local), inverse_z]), np.asarray(mesh.faces), drawn)
        ratios = (drawn[v, u] * frame.depth * frame.depth_unit_m)[frame.depth > 0]
        shares.append(np.mean(np.abs(1 / ratios - 1) < 0.02))
    show("triangles", len(mesh.faces))
    show("share of held-out depth that the mesh matches within 2%", np.mean(shares))


def services(out: Path, arguments: argparse.Namespace) -> None:
    from splat_slam.srv import CheckPath, QueryDistance, Render

    from splat_slam.ros.messages import float_field, pose_message
    from splat_slam.ros.rig import Rig, keep_to_this_computer

    keep_to_this_computer()
    poses, random = load_map(arguments.path).trajectory().T_world_camera, np.random.default_rng(0)
    points = poses[random.integers(len(poses), size=10_000), :3, 3] + random.normal(0, 0.7, (10_000, 3))
    path = list(map(pose_message, poses[np.linspace(0, min(len(poses), 600) - 1, 200).astype(int)]))
    calls = {
        "10,000 distances": (QueryDistance, "query_distance", {"points": float_field(points)}),
        "a path of 200 poses, for a ball": (CheckPath, "check_path", {"poses": path, "radius": 0.2}),
        "the same for a ground robot": (CheckPath, "check_path", {"poses": path, "radius": 0.2, "height": 0.5}),
        "100 views scored": (Render, "render", {"poses": path[::2], "scores_only": True}),
    }
    with Rig(out) as rig:
        rig.start("mapping_node", {"map_file": str(arguments.path), "autosave_s": 0.0, "localize": True})
        rig.start("render_node")
        rig.wait_for(lambda: rig.health("render").get("map version"))
        for name, (kind, service, fields) in calls.items():

            def call(_: object, kind: type = kind, service: str = service, fields: dict = fields) -> None:
                response = rig.call(kind, service, **fields)
                assert response.success, response.message

            show(f"{name}, ms", median_ms(call, range(30)))


def main() -> None:
    parts = {part.__name__: part for part in (generated, recording, services)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("path", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="of the scene, without `scene.`")
    parser.add_argument("--keep", type=Path, help="a folder for the last map and mesh")
    arguments = parser.parse_args()
    if arguments.part != "generated" and not arguments.path:
        parser.error(f"{arguments.part} needs a path")
    claim_process()
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](arguments.keep or Path(scratch), arguments)


if __name__ == "__main__":
    main()
