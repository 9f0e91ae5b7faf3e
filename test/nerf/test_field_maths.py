import math

import numpy as np
import pytest

from splat_slam.nerf.compositing import CHANNELS, COLOR, WEIGHT, Blend
from splat_slam.nerf.encoding import (
    DIRECTION_WAVES,
    LEVELS,
    TABLE_SHAPE,
    add_table_gradient,
    encode_directions,
)
from splat_slam.nerf.field import COLOR_SHAPE, DENSITY_SHAPE, Field
from splat_slam.nerf.gradients import SHADING_COST, Goal, gradients_of
from splat_slam.nerf.network import Network
from splat_slam.nerf.region import Region
from splat_slam.nerf.sampling import CHANCE, COLUMNS, DELTA, PLACE, RAY, Rays, Sampler
from splat_slam.sensor.sample import SAMPLE_CAMERA

REGION = Region(np.zeros(3), 1.0, np.ones(3))
RAYS = 37


def slab(chance):
    """A coarse grid that is empty but from z = 0 to z = 0.65."""
    chances = np.zeros((4, 4, 4), np.uint8)
    chances[:, :, 2] = chance
    return chances


def rays_up(rng, spread):
    directions = np.array([0, 0, 1]) + spread * rng.normal(size=(RAYS, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Rays(np.tile(np.float32([0, 0, -1]), (RAYS, 1)), directions.astype(np.float32), rng.random(RAYS, np.float32))


def test_sigma_2_over_half_a_unit_at_half_light_weighs_0_316():
    samples, outputs, blend = np.zeros((1, COLUMNS), np.float32), np.zeros((1, CHANNELS), np.float32), Blend(1)
    samples[:, DELTA], samples[:, CHANCE], outputs[:, 0], blend.light[:] = 0.5, 1, math.log(2), 0.5
    assert blend.add(samples, outputs)[0, WEIGHT] == pytest.approx(0.316, abs=1e-4)
    assert blend.sums[0, COLOR] == pytest.approx(0.316 * 0.5, abs=1e-4)
    assert blend.light[0] == pytest.approx(0.5 - 0.316, abs=1e-4)


def test_fourier_features_are_sines_and_cosines():
    directions = rays_up(np.random.default_rng(0), 3).directions
    expected = np.cos(2 * np.pi * (directions @ DIRECTION_WAVES[:3] + DIRECTION_WAVES[3]))
    assert encode_directions(directions) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("chance", [255, 40])
def test_fine_samples_follow_the_coarse_grid_and_their_lengths_fill_it(chance):
    rays, every = rays_up(np.random.default_rng(0), 0), np.arange(RAYS)
    whole, sampler = Sampler(REGION, slab(chance), rays, 0.0).take(every, 999), Sampler(REGION, slab(chance), rays, 0.0)
    assert whole[:, DELTA].sum() / RAYS == pytest.approx(0.65, rel=0.03)
    assert len(whole) / RAYS == pytest.approx(121.6 * chance / 255, rel=0.03)
    in_rounds = np.concatenate([sampler.take(every, 7) for _ in range(20)])
    assert np.array_equal(in_rounds[np.argsort(in_rounds[:, RAY], kind="stable")], whole)


def loss_of(field, rays, goal):
    trace = field.trace(rays)
    errors = goal.gains * trace.color.astype(float) + trace.blend.light[:, None] * goal.backdrops - goal.colors
    loss = (errors**2).sum() / 2 + SHADING_COST * (trace.shading.outputs[:, COLOR].astype(float) ** 2).sum() / 2
    for samples, _, notes in trace.rounds:
        ray = samples[:, RAY].astype(int)
        loss += (goal.pulls[ray] * notes[:, WEIGHT] * np.abs(samples[:, PLACE] - goal.targets[ray])).sum(dtype=float)
    return loss


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    networks = Network.random(*DENSITY_SHAPE, rng), Network.random(*COLOR_SHAPE, rng)
    field = Field(SAMPLE_CAMERA, REGION, slab(200), rng.standard_normal(TABLE_SHAPE, np.float32), *networks)
    rays, goal = rays_up(rng, 0.1), Goal(*rng.random((3, RAYS, 3), np.float32), *rng.random((2, RAYS), np.float32))
    trace, by_table = field.trace(rays), np.zeros_like(field.table)
    assert len(trace.rounds) > 1
    found = gradients_of(field, trace, goal)
    for level in range(LEVELS):
        for each, inputs in zip(trace.rounds, found.inputs):
            add_table_gradient(level, each.samples, inputs, by_table)

    layers = zip((*field.density, *field.color), (*found.density, *found.color))
    by_log_sigma = field.density.second[:, 0], found.density.second[:, 0]
    for values, gradient in *layers, by_log_sigma, *zip(field.table, by_table):
        before, losses = values.copy(), []
        change = 0.003 * np.sign(gradient) * rng.random(gradient.shape, np.float32)
        for sign in 1, -1, 0:
            values[:] = before + sign * change
            losses.append(loss_of(field, rays, goal))
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * change).sum(), rel=0.02)
    brighter, darker = (goal._replace(gains=goal.gains * factor) for factor in (math.exp(0.01), math.exp(-0.01)))
    slope = (loss_of(field, rays, brighter) - loss_of(field, rays, darker)) / 0.02
    assert slope == pytest.approx(found.log_gains.sum(), rel=0.02)
