"""From a saved map to what training takes, and from its result back to a map."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from splat_slam.arrays import Pose
from splat_slam.errors import InputError
from splat_slam.geometry.pose import invert
from splat_slam.geometry.trajectory import Trajectory
from splat_slam.map.keyframe import MAIN, WORLD, AnchoredPose, Keyframe
from splat_slam.map.photos import Photo, PhotoSet
from splat_slam.map.replica import Replica
from splat_slam.map.saved import SavedMap
from splat_slam.map.update import Chunk, MapUpdate, chunks_of
from splat_slam.refining.course import velocities
from splat_slam.refining.refiner import Refined
from splat_slam.splats import table as gaussians

GUESS_M, GUESS_SIGMAS = 0.02, 2.0  # further from every Gaussian that depth seeded, one stands where none was measured
MAX_SPEED_CHANGE = 2.5  # in m/s and rad/s; more, and the frames around a keyframe are from another run


class Start(NamedTuple):
    photos: PhotoSet
    replica: Replica
    trajectory: Trajectory
    """By rising stamp."""


def start_from(saved: SavedMap) -> Start:
    """Only the main fragment has a place in the world."""
    table = (replica := Replica(saved.snapshot)).table()
    if not (keyframes := _placed_keyframes(saved)) or not table.size:
        raise InputError("holds no keyframes to train on")
    own = {keyframe.frame.stamp_ns: AnchoredPose(keyframe.id, np.eye(4)) for keyframe in keyframes}
    trajectory = saved.snapshot.trajectory(dict(sorted((saved.poses | own).items())))
    speeds = dict(zip(trajectory.stamps_ns.tolist(), velocities(trajectory)))

    def photo(keyframe: Keyframe) -> Photo:
        frame, motion = keyframe.frame, keyframe.motion
        velocity = speeds[frame.stamp_ns]
        if velocity.any() and np.abs(velocity - motion.velocity).max() < MAX_SPEED_CHANGE:
            motion = replace(motion, velocity=velocity)
        return Photo(frame.stamp_ns, keyframe.camera, saved.snapshot.anchors[keyframe.id], frame.unpacked, motion)

    return Start(
        PhotoSet(list(map(photo, keyframes)), table[gaussians.MEAN].T.copy(), table[gaussians.COLOR].T.copy()),
        replica,
        trajectory,
    )


def refined_map(saved: SavedMap, refined: Refined, trajectory: Trajectory) -> SavedMap:
    """Keyframes' anchors move to their new poses, and each Gaussian goes to the anchor of the nearest old one."""
    old, shots = saved.snapshot, dict(zip((each.id for each in _placed_keyframes(saved)), refined.shots))
    moves = {id: shot.T_world_camera @ invert(old.anchors[id]) for id, shot in shots.items()}
    anchors = {id: moves.get(saved.hosts.get(id, id), np.eye(4)) @ T for id, T in old.anchors.items()}
    poses = dict(saved.poses)
    for stamp_ns, T in zip(trajectory.stamps_ns.tolist(), trajectory.T_world_camera):
        if pose := poses.get(stamp_ns):
            poses[stamp_ns] = AnchoredPose(pose.anchor_id, invert(anchors[pose.anchor_id]) @ T)
    shifts = {id: invert(T) @ anchors[id] for id, T in old.anchors.items()}
    return replace(
        saved,
        snapshot=replace(
            old,
            sequence=old.sequence + 1,
            anchors=anchors,
            chunks=_chunks(old, anchors, refined),
            color_gain=refined.mean_gain,
        ),
        keyframes=[
            replace(each, motion=refined.shutter.motion(shots[each.id].velocity)) if each.id in shots else each
            for each in saved.keyframes
        ],
        poses=poses,
        edges=[
            replace(edge, T_first_second=invert(shifts[edge.first]) @ edge.T_first_second @ shifts[edge.second])
            for edge in saved.edges
        ],
    )


def map_of_photos(refined: Refined, trajectory: Trajectory, held_out_stamps_ns: list[int]) -> SavedMap:
    """It has no keyframes, since those need depth."""
    anchor_id = WORLD + 1
    snapshot = replace(
        MapUpdate.empty(0),
        anchors={WORLD: np.eye(4), anchor_id: refined.T_world_table},
        chunks=tuple(chunks_of(refined.table, anchor_id, max_extent_m=np.inf)),  # their unit is not known
        color_gain=refined.mean_gain,
        last_keyframe_id=anchor_id,
    )
    poses = dict(zip(trajectory.stamps_ns.tolist(), (AnchoredPose(WORLD, T) for T in trajectory.T_world_camera)))
    return SavedMap(refined.shots[0].photo.camera, snapshot, [], poses, held_out_stamps_ns, [], {}, {})


def _placed_keyframes(saved: SavedMap) -> list[Keyframe]:
    placed = (each for each in saved.keyframes if saved.snapshot.fragments.get(each.id, MAIN) == MAIN)
    return sorted(placed, key=lambda each: each.frame.stamp_ns)


def _chunks(old: MapUpdate, anchors: dict[int, Pose], refined: Refined) -> tuple[Chunk, ...]:
    table, gain = refined.table, refined.mean_gain
    measured = Replica(old.measured())
    before, degree, version = measured.table(), gaussians.degree_of(table), old.sequence + 1
    distances_m, nearest = KDTree(before[gaussians.MEAN].T).query(table[gaussians.MEAN].T)
    reach_m = GUESS_M + GUESS_SIGMAS * np.exp(before[gaussians.LOG_SCALE].max(axis=0))
    is_guess = refined.is_guess | (distances_m > reach_m[nearest])
    owners = np.repeat(*np.array([(chunk.anchor_id, chunk.count) for chunk in measured.chunks()]).T)[nearest]
    chunks: list[Chunk] = []
    for owner, guessed in itertools.product(np.unique(owners).tolist(), (False, True)):
        own = table.compress((owners == owner) & (is_guess == guessed), axis=1)
        parts = chunks_of(gaussians.transformed(invert(anchors[owner]), own), owner, len(chunks), version)
        chunks += [replace(each, is_guess=guessed) for each in parts]
    for adrift in (chunk for chunk in old.chunks if old.fragments.get(chunk.anchor_id, MAIN) != MAIN):
        own = gaussians.with_degree(gaussians.brightened(adrift.table, old.color_gain / gain), degree)
        chunks.append(replace(Chunk.pack(len(chunks), version, adrift.anchor_id, own), is_guess=adrift.is_guess))
    return tuple(chunks)
