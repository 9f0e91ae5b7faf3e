import numpy as np
import pytest
import torch

from splat_slam.mapping import density, optimizer
from splat_slam.mapping.torch_fitting import dissimilarity
from splat_slam.splats.table import COLOR, LOG_SCALE, LOGIT, MEAN, QUAT, ROWS

PIXEL_M = 0.01


def gaussian(name, scales=(0.02, 0.01, 0.001), logit=2.0, pull=0.0):
    """Turned so that its first axis lies along y. Its red says which it is."""
    table = optimizer.training_table(np.zeros((ROWS, 1)))
    table[QUAT, 0], table[LOG_SCALE, 0] = [1.0, 0, 0, 1], np.log(scales)
    table[LOGIT], table[COLOR], table[optimizer.PULL], table[optimizer.VISITS] = logit, name, 10 * pull, 10
    return table


def test_the_transparent_and_the_oversized_go_and_the_pulled_double():
    columns = (
        gaussian(0),
        gaussian(1, logit=-5),
        gaussian(2, pull=5),
        gaussian(3, scales=(1, 1, 1), pull=5),
        gaussian(4),
    )
    (table,) = density.prune_and_densify([np.hstack(columns)], PIXEL_M, 100)
    assert table[COLOR][0].tolist() == [0, 2, 2, 4]
    assert table[optimizer.VISITS].tolist() == [10, 0, 0, 10]


@pytest.mark.parametrize(("longest_m", "after_m"), [(0.02, 0.014), (0.003, 0.003)], ids=["split", "clone"])
def test_a_large_one_splits_along_its_longest_axis_and_a_small_one_is_cloned(longest_m, after_m):
    (table,) = density.prune_and_densify([gaussian(0, scales=(longest_m, 0.002, 0.001), pull=5)], PIXEL_M, 100)
    np.testing.assert_allclose(np.exp(table[LOG_SCALE]).T, [[after_m, 0.002, 0.001]] * 2, rtol=1e-5)
    np.testing.assert_allclose(table[MEAN].T, [[0, -0.6 * longest_m, 0], [0, 0.6 * longest_m, 0]], atol=1e-7)


def test_growth_goes_to_the_strongest_pull_in_any_table():
    tables = [gaussian(name, pull=pull) for name, pull in enumerate([3, 9, 2, 5])]
    assert [table.shape[1] for table in density.prune_and_densify(tables, PIXEL_M, 2)] == [1, 2, 1, 2]


def test_dissimilarity_is_ssim_over_each_window():
    a, b = np.random.default_rng(0).random((2, 8, 12))
    expected = 0
    for top, left in np.ndindex(2, 3):
        x, y = (image[4 * top : 4 * top + 4, 4 * left : 4 * left + 4].ravel() for image in (a, b))
        luminance = (2 * x.mean() * y.mean() + 1e-4) / (x.mean() ** 2 + y.mean() ** 2 + 1e-4)
        structure = (2 * np.cov(x, y, bias=True)[0, 1] + 9e-4) / (x.var() + y.var() + 9e-4)
        expected += 16 * (1 - luminance * structure) / 2
    assert dissimilarity(torch.from_numpy(a), torch.from_numpy(b)).item() == pytest.approx(expected)
