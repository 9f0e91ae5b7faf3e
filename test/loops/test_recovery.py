"""Loss, kidnap, saved maps and fragments."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scenes import error, restamped, room, run_slam, true_means, true_poses

from splat_slam.geometry.pose import from_twist, invert
from splat_slam.tracking.result import Query, Status

GOOD, WEAK, ADRIFT, LOST = Status


def run(indices, **options):
    recording, frames = room(frames=240)
    slam, saved = run_slam(recording.camera, restamped([frames[index] for index in indices]), **options)
    return slam, saved, true_poses(recording)[indices]


def statuses(slam):
    return [result.status for result in slam.results]


def test_a_camera_that_is_carried_to_a_mapped_place_is_found_at_once():
    slam, _, truth = run([*range(0, 240, 2), *range(10, 20)])
    assert set(statuses(slam)) == {GOOD}
    assert slam.results[120].took_suggestion
    assert error(slam.results[120], truth[120]) < 0.01
    np.testing.assert_allclose(slam.results[120].estimate.T_odom_camera, slam.results[119].estimate.T_odom_camera)


def test_a_fast_spin_maps_nothing():
    slam, saved, truth = run([*range(20), *[120, 180, 239] * 20, *range(20, 25)])
    assert statuses(slam) == [GOOD] * 20 + [LOST] * 60 + [GOOD] * 5
    assert len(saved.keyframes) <= 4
    assert error(slam.results[-1], truth[-1]) < 0.005


def test_an_unmapped_place_becomes_a_fragment_that_joins_when_the_places_meet():
    slam, saved, truth = run([*range(30), *range(239, 10, -2)])
    assert [each for each, _ in groupby(statuses(slam))] == [GOOD, LOST, ADRIFT, GOOD]
    adrift = [result for result in slam.results if result.status is ADRIFT]
    assert all(result.estimate.T_world_camera is None for result in adrift)
    assert not saved.snapshot.fragments
    tracked = [each is not LOST for each in statuses(slam)]
    assert np.abs(saved.trajectory().T_world_camera - truth[tracked]).max() < 0.01
    assert np.mean(room(frames=240)[0].scene.distance(true_means(room(frames=240)[0], saved)) > 0.05) < 0.01


@pytest.mark.parametrize(("first_count", "second_count"), [(60, 50), (10, 80)])
def test_of_fragments_that_never_meet_only_the_largest_is_the_map(first_count, second_count):
    slam, saved, _ = run([*range(first_count), *range(239, 239 - second_count, -1)])
    adrift = statuses(slam).count(ADRIFT)
    assert adrift == pytest.approx(second_count - 31, abs=1)
    assert len(saved.trajectory()) == max(first_count, adrift)
    assert 0 < len(slam.tracker.map.chunks()) < len(saved.snapshot.chunks)


def test_a_saved_map_is_continued(mapped_room):
    given = mapped_room[2]
    slam, saved, truth = run(list(range(30, 150)), saved=given)
    assert set(statuses(slam)) == {GOOD}
    assert error(slam.results[-1], truth[-1]) < 0.005
    assert len(saved.keyframes) > len(given.keyframes) + 5


def test_localising_leaves_the_map_alone_and_says_when_the_camera_has_left_it(mapped_room):
    given = mapped_room[2]
    slam, saved, truth = run([*range(20, 240, 2), *range(238, 20, -2)], saved=given, localize=True)
    assert saved is given
    assert slam.tracker.map.sequence == given.snapshot.sequence
    assert [statuses(slam)[index] for index in (0, 110, -1)] == [GOOD, WEAK, GOOD]
    assert max(map(error, slam.results, truth)) < 0.02
    assert error(slam.results[-1], truth[-1]) < 0.005


def test_localising_does_not_get_stuck_in_a_fragment():
    given = run([*range(60), *range(239, 190, -1)])[1]
    assert given.snapshot.fragments
    slam, _, _ = run(list(range(200, 20, -4)), saved=given, localize=True)
    assert [each for each, _ in groupby(statuses(slam))] == [LOST, GOOD]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_another_room_is_never_taken_for_the_map(mapped_room, seed):
    recording, frames = room(frames=40, seed=seed)
    assert set(statuses(run_slam(recording.camera, frames[::2], saved=mapped_room[2], localize=True)[0])) == {LOST}


def test_a_hint_is_verified(mapped_room):
    recording, frames, given = mapped_room
    slam, _ = run_slam(recording.camera, [], saved=given, localize=True, threads=1)
    image, truth = slam.tracker.rectifier.rectify(frames[40]), true_poses(recording)[40]

    def ask(twist, image=image):
        return slam.backend.relocalize(Query(image, truth @ from_twist(np.array(twist, float)), 2.0))

    assert np.abs(invert(truth) @ ask([0.5, 1, 0, 0, 0.4, 0]).in_world(given.snapshot.anchors) - np.eye(4)).max() < 0.01
    assert ask([3, 0, 0, 0, 0, 0]) is None
    assert ask([0, 0, 0, 0, 3, 0]) is None
    assert (
        ask(
            [0] * 6,
            replace(image, planes=np.concatenate([image.planes[:3, ::-1], image.planes[3:5], image.planes[5:, ::-1]])),
        )
        is None
    )
