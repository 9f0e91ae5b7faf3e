"""One suite for every back end, against the plain float64 version and against gsplat's own PyTorch code."""

import inspect

import gsplat
import numpy as np
import plain_rasterizer as plain
import pytest
import torch
from gsplat.cuda import _torch_impl as gsplat_torch

from splat_slam.geometry.camera import Pinhole
from splat_slam.geometry.pose import from_twist
from splat_slam.kernels.workers import SERIAL, Workers
from splat_slam.splats import harmonics
from splat_slam.splats.cpu import layout
from splat_slam.splats.cpu.raster import Raster
from splat_slam.splats.cuda import rasterize_with_gsplat
from splat_slam.splats.rasterize import rasterize
from splat_slam.splats.table import Scene

CAMERA = Pinhole(70, 45, 60.0, 64.0, 33.2, 23.9)  # neither side is a whole number of blocks
GSPLAT_K = torch.tensor([[60.0, 0, 33.7], [0, 64.0, 24.4], [0, 0, 1]], dtype=torch.float64)
NAMES = "means", "quats", "scales", "opacities", "colors", "pose"


def scene(count=203, channels=3, seed=0, size=0.15, opacity=(0.0, 1.0)):
    """Gaussians of every shape, some behind the camera and some far outside its view."""
    rng = np.random.default_rng(seed)
    arrays = (
        rng.uniform([-2.2, -1.5, 1.0], [2.2, 1.5, 4.0], (count, 3)) * np.where(rng.random((count, 1)) < 0.1, -1, 1),
        rng.normal(size=(count, 4)) * 3,
        size * np.exp(rng.uniform(-3, 1, (count, 3))),
        rng.uniform(*opacity, count).clip(0, 1),
        rng.random((count, channels)),
        from_twist(np.array([0.1, -0.05, 0.2, 0.05, -0.1, 0.3])),
    )
    return [torch.from_numpy(array.astype(np.float32)) for array in arrays]


SCENES = {
    "mixed": {},
    "fewer than one set of lanes": {"count": 5, "size": 0.5},
    "tiny": {"count": 600, "size": 0.01},
    "opaque enough to stop pixels": {"count": 400, "size": 0.8, "opacity": (0.7, 1.3)},
    "one channel": {"channels": 1},
    "eight channels": {"channels": 8},
}


def plain_gsplat(**arguments):
    """Stands in for gsplat's CUDA call, and accepts only what the installed one does."""
    given = GSPLAT_SIGNATURE.bind(**arguments).arguments
    assert len(given["means"]) > 0, "the real one divides by this"
    tensors = [given[name].double() for name in NAMES[:5]] + [given[name][0].double() for name in ("viewmats", "Ks")]
    channels, _, alpha = plain.rasterize(*tensors, given["width"], given["height"], given["eps2d"], given["near_plane"])
    return channels.permute(1, 2, 0)[None].float(), alpha[None, :, :, None].float(), {}


GSPLAT_SIGNATURE = inspect.signature(gsplat.rasterization)


@pytest.fixture(params=["cpu", "gsplat adapter", "cuda"])
def draw(request, monkeypatch):
    if request.param == "gsplat adapter":
        monkeypatch.setattr(gsplat, "rasterization", plain_gsplat)
        return lambda *tensors, filter_px2=0.3: rasterize_with_gsplat(*tensors, CAMERA, filter_px2)
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return lambda *tensors, **options: [
        image.cpu() for image in rasterize(*(tensor.to(request.param) for tensor in tensors), CAMERA, **options)
    ]


def draw_plainly(*tensors, filter_px2=0.3):
    return plain.rasterize(*(tensor.double() for tensor in tensors), GSPLAT_K, CAMERA.width, CAMERA.height, filter_px2)


def gradients(draw, tensors):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    generator = torch.Generator().manual_seed(1)
    loss = sum((image * torch.randn(image.shape, generator=generator)).sum() for image in draw(*leaves))
    return torch.autograd.grad(loss, leaves)


def assert_same_images(images, expected):
    assert expected[2].max() > 0.1
    for image, truth in zip(images, expected, strict=True):
        error = (image - truth).abs()
        # Rounding may put a rare pixel on the other side of a threshold, which is worth 1/255.
        assert error.max() < 5e-3
        assert (error > 5e-5).float().mean() < 2e-3


@pytest.mark.parametrize("name", SCENES)
def test_values_match_the_plain_version(draw, name):
    tensors = scene(**SCENES[name])
    assert_same_images(draw(*tensors), draw_plainly(*tensors))


def test_the_filter_can_be_changed(draw):
    tensors = scene(**SCENES["tiny"])
    assert_same_images(draw(*tensors, filter_px2=0.075), draw_plainly(*tensors, filter_px2=0.075))


@pytest.mark.parametrize("name", SCENES)
def test_gradients_match_the_plain_version(draw, name):
    tensors = scene(**SCENES[name])
    for what, gradient, truth in zip(NAMES, gradients(draw, tensors), gradients(draw_plainly, tensors)):
        assert truth.norm() > 0, what
        assert (gradient - truth).norm() < 2e-3 * truth.norm(), what


def test_a_flat_gaussian_has_the_depth_of_its_plane(draw):
    tilt = 0.8
    means, quats = torch.tensor([[0.2, 0.1, 2.0]]), torch.tensor([[np.cos(tilt / 2), 0, np.sin(tilt / 2), 0]]).float()
    _, inverse_depth, alpha = draw(
        means, quats, torch.tensor([[0.4, 0.4, 1e-5]]), torch.ones(1), torch.ones(1, 3), torch.eye(4)
    )
    normal = np.array([np.sin(tilt), 0, np.cos(tilt)])
    truth = normal @ means[0].numpy() / (CAMERA.rays(CAMERA.pixels()) @ normal)
    covered = alpha.numpy() > 0.1
    assert np.ptp(truth[covered]) > 0.8
    np.testing.assert_allclose((alpha / inverse_depth).numpy()[covered], truth[covered], rtol=3e-3)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("degree", range(4))
def test_harmonics_and_features_match_gsplat(device, degree):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")

    def ours(*tensors):
        *gaussians, features = (tensor.to(device) for tensor in tensors)
        return [image.cpu() for image in rasterize(*gaussians, CAMERA, sh_degree=degree, features=features)]

    def theirs(means, quats, scales, opacities, coefficients, pose, features):
        shaded = gsplat_torch._spherical_harmonics(degree, means - pose.inverse()[:3, 3], coefficients)
        return draw_plainly(
            means, quats, scales, opacities, torch.cat([(shaded + 0.5).clamp(min=0), features], 1), pose
        )

    *geometry, features, pose = scene(channels=2)
    tensors = [*geometry, torch.randn(len(features), 16, 3, generator=torch.Generator().manual_seed(2)), pose, features]
    assert_same_images(ours(*tensors), theirs(*tensors))
    for gradient, truth in zip(gradients(ours, tensors), gradients(theirs, tensors)):
        assert (gradient - truth).norm() < 2e-3 * truth.norm()


def test_too_few_harmonics_are_refused():
    with pytest.raises(ValueError, match="degree 2 from 4"):
        harmonics.shade(torch.zeros(1, 4, 3), torch.ones(1, 3), 2)


def cpu_raster(means, quats, scales, opacities, colors, pose, camera=CAMERA):
    rows = (np.atleast_2d(np.asarray(each, np.float32).T) for each in (means, quats, scales, opacities, colors))
    table = np.ascontiguousarray(np.concatenate(list(rows)))
    return Raster(Scene([table], np.asarray(pose)[None]), camera, 0.3, SERIAL, is_activated=True)


def test_projections_match_gsplats():
    means, quats, scales, opacities, colors, pose = scene(count=1000, opacity=(1, 1))
    covariances, _ = gsplat_torch._quat_scale_to_covar_preci(quats.double(), scales.double(), compute_preci=False)
    view = pose.double()[None], GSPLAT_K[None], CAMERA.width, CAMERA.height
    radii, centres, depths, conics = (
        each[0].numpy() for each in gsplat_torch._fully_fused_projection(means.double(), covariances, *view)[:4]
    )

    raster = cpu_raster(means, quats, scales, opacities, colors, pose)
    seen = raster.projected.footprints[layout.DEPTH, :1000] > 0
    assert seen.sum() > 400
    assert (radii[seen] > 0).all()
    assert seen.sum() > 0.9 * (radii[:, 0] > 0).sum()  # gsplat rounds radii up, so it keeps a few that draw nothing
    splats = raster.splats[:1000][seen]
    np.testing.assert_allclose(splats[:, [layout.U, layout.V]] + 0.5, centres[seen], atol=1e-3)
    np.testing.assert_allclose(splats[:, layout.CONIC_UU : layout.CONIC_VV + 1], conics[seen], rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(raster.projected.footprints[layout.DEPTH, :1000][seen], depths[seen], rtol=1e-6)

    doubles = (tensor.double() for tensor in (means, quats, scales, pose))
    plain_centres, _, plain_covariances = plain.project(*doubles, GSPLAT_K, CAMERA.width, CAMERA.height, 0.3)
    np.testing.assert_allclose(plain_centres, centres)
    np.testing.assert_allclose(plain_covariances[:, :2, :2].inverse().flatten(1)[:, [0, 1, 3]][seen], conics[seen])


def test_a_known_variance():
    camera = Pinhole(640, 480, 400.0, 400.0, 319.5, 239.5)
    splat = cpu_raster([[1, 0, 4]], [[1, 0, 0, 0]], [[0.1] * 3], [1], [[1] * 3], np.eye(4), camera).splats[0]
    assert 1 / splat[layout.CONIC_UU] - 0.3 == pytest.approx(106.25, rel=1e-5)
    assert 1 / splat[layout.CONIC_VV] - 0.3 == pytest.approx(100, rel=1e-5)


def test_threads_change_nothing():
    tensors, workers = scene(count=40_000, size=0.01), Workers(3)
    serial = gradients(lambda *each: rasterize(*each, CAMERA), tensors)
    threaded = gradients(lambda *each: rasterize(*each, CAMERA, workers=workers), tensors)
    workers.close()
    assert all(torch.equal(a, b) for a, b in zip(serial, threaded))


def test_no_gaussians_give_an_empty_image(draw):
    tensors = scene(count=0)
    assert not any(image.any() for image in draw(*tensors))
    assert not gradients(draw, tensors)[-1].any()


@pytest.mark.parametrize("field", range(4))
@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0])
def test_a_broken_gaussian_does_not_spoil_the_rest(field, value):
    tensors = scene()
    tensors[field][:40] = value
    assert all(image.isfinite().all() for image in rasterize(*tensors, CAMERA))
    assert all(each[40:].isfinite().all() for each in gradients(lambda *each: rasterize(*each, CAMERA), tensors))
