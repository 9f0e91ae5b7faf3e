"""The camera's state at every frame, of which training saw only the keyframes."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from splat_slam.arrays import Array, Pose
from splat_slam.geometry.pose import from_twist, invert, to_twist
from splat_slam.geometry.trajectory import NS_PER_S, Trajectory, nearest_stamps
from splat_slam.refining.alignment import POSE, Shot

MAX_GAP_S = 0.25  # frames that are further apart say nothing about the motion at either
MAX_SPEED = 5.0  # in m/s and rad/s; a faster step is a jump, or joins two runs whose stamps overlap
JITTER_LAGS, JITTER_RIDGE, MIN_JITTER_SHOTS = (1, 2, 3), 0.05, 30
NEIGHBOURS, NEAR_S, NEAR_VIEW = 24, 0.15, 0.5  # the last in scene depths and radians
FRAMES_AT_ONCE = 4096


class Moment(NamedTuple):
    T_world_camera: Pose
    velocity: Array
    gain: Array
    depth_delay_s: float


def velocities(trajectory: Trajectory) -> Array:
    """[N, 6], each from the frames on either side. The tracker could only look back."""
    steps = np.pad(_steps(trajectory), ((1, 1), (0, 0)))
    around = steps[1:] + steps[:-1]
    return around[:, :6] / np.maximum(around[:, 6:], 1e-9)


def corrected(trajectory: Trajectory, shots: list[Shot], depth_m: float) -> dict[int, Moment]:
    """By stamp. A shot keeps what was learnt of it, and any other frame gets what the shots predict."""
    stamps_ns, taken_ns = trajectory.stamps_ns, np.array([shot.photo.stamp_ns for shot in shots])
    taken, is_moving = nearest_stamps(taken_ns, stamps_ns)[0], any(shot.velocity.any() for shot in shots)
    known, times_s = np.array([shot.correction[POSE] for shot in shots]), (stamps_ns - stamps_ns[0]) / NS_PER_S
    twists = _jitter(trajectory, taken, known) if is_moving else np.zeros((len(trajectory), 6))
    poses = trajectory.T_world_camera
    places = np.hstack([poses[:, :3, 3] / depth_m, poses[:, :3, 2]])
    twists += _drift(np.column_stack([times_s, places]), taken, known - twists[taken])
    twists[taken] = known
    moved = Trajectory(stamps_ns, poses @ np.array(list(map(from_twist, twists))))

    columns = np.array([(*shot.gain, shot.depth_delay_s) for shot in shots]).T
    between = np.array([np.interp(times_s, times_s[taken], column) for column in columns]).T
    speeds = velocities(moved) * is_moving
    speeds[taken] = [shot.velocity for shot in shots]
    moments = map(Moment, moved.T_world_camera, speeds, between[:, :3], between[:, 3])
    return dict(zip(stamps_ns.tolist(), moments))


def trajectory_of(moments: dict[int, Moment]) -> Trajectory:
    return Trajectory.of({stamp_ns: moment.T_world_camera for stamp_ns, moment in moments.items()})


def _steps(trajectory: Trajectory) -> Array:
    """[N - 1, 7]: the twist and the seconds from each frame to the next, or zeros across a gap."""
    gaps_s = np.diff(trajectory.stamps_ns) / NS_PER_S
    twists = np.reshape([to_twist(invert(a) @ b) for a, b in itertools.pairwise(trajectory.T_world_camera)], (-1, 6))
    is_motion = (gaps_s < MAX_GAP_S) & (np.abs(twists).max(axis=1) < MAX_SPEED * gaps_s)
    return np.column_stack([twists, gaps_s]) * is_motion[:, None]


def _jitter(trajectory: Trajectory, taken: Array, known: Array) -> Array:
    """How far a frame sticks out from its neighbours is partly the tracker's noise. The shots show which part."""
    count, poses, stamps_ns = len(trajectory), trajectory.T_world_camera, trajectory.stamps_ns
    if len(taken) < MIN_JITTER_SHOTS:
        return np.zeros((count, 6))
    bends, is_motion = np.zeros((count, len(JITTER_LAGS), 6)), _steps(trajectory)[:, 6] > 0
    for column, lag in enumerate(JITTER_LAGS):
        for at in range(lag, count - lag):
            before_s, after_s = np.diff(stamps_ns[[at - lag, at, at + lag]]) / NS_PER_S
            if max(before_s, after_s) < MAX_GAP_S and is_motion[at - lag : at + lag].all():
                back, ahead = (to_twist(invert(poses[at]) @ poses[at + side]) for side in (-lag, lag))
                bends[at, column] = (after_s * back + before_s * ahead) / (before_s + after_s)
    seen = bends.reshape(count, -1)[taken]
    normal = seen.T @ seen
    ridge = (JITTER_RIDGE * normal.diagonal().mean() + 1e-12) * np.eye(len(normal))
    return bends.reshape(count, -1) @ np.linalg.solve(normal + ridge, seen.T @ known)


def _drift(places: Array, taken: Array, known: Array) -> Array:
    """A Gaussian process over time and viewpoint, in which a third of each shot's correction is its own alone."""

    def likeness(a: Array, b: Array) -> Array:
        gap = a - b
        return np.exp(-np.abs(gap[..., 0]) / NEAR_S) + np.exp(-np.linalg.norm(gap[..., 1:], axis=-1) / NEAR_VIEW)

    count, tree, parts = min(NEIGHBOURS, len(taken)), KDTree(places[taken, 1:]), []
    for some in np.split(places, range(FRAMES_AT_ONCE, len(places), FRAMES_AT_ONCE)):
        nearest = tree.query(some[:, 1:], range(1, count + 1))[1]
        near = places[taken[nearest]]
        among = likeness(near[:, None], near[:, :, None]) + np.eye(count)
        parts.append(likeness(some[:, None, None], near[:, None]) @ np.linalg.solve(among, known[nearest]))
    return np.concatenate(parts)[:, 0]
