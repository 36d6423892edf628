"""One list of operators, and what must hold for each."""

import pickle

import numpy as np
import pytest
import torch
from helpers import tensor
from PIL import Image
from scipy import ndimage, signal
from torch import nn

import lineament
from lineament.faces.alignment import Square
from lineament.faces.placing import placement
from lineament.physics import (
    Convolve,
    Decimate,
    Defocus,
    Motion,
    Operator,
    Sensor,
    Separable,
    Shade,
    Warp,
)
from lineament.physics.conjugate import conjugate_gradients

SIZES = [(16, 16), (23, 23), (17, 30), (1, 9)]


class Differences(Operator):
    """A user's own, with no adjoint."""

    def __init__(self, weight, size):
        super().__init__(size, size)
        self.hold("weight", weight)

    def forward(self, scene):
        return scene - self.weight * scene.roll(1, -1)


def turned(count=()):
    return torch.tensor([[0.9, 0.2, -0.3], [-0.15, 1.1, 0.4]]) + 0.05 * torch.randn(*count, 2, 3)


def lensless(psf):
    return lineament.lensless_camera(psf).optics


# Each is built from a size, and from what makes its tensors parameters or leaves them as they are.
OPERATORS = {
    "circular": lambda size, p: Convolve(p(torch.rand(size)), circular=True),
    "cropped": lambda size, p: Convolve(p(torch.rand(1, *size))),
    "colour": lambda size, p: Convolve(p(torch.rand(3, *size)), normalise=True),
    "small kernel": lambda size, p: Convolve(p(torch.rand(1, 3, 4)), size),
    "wide scene": lambda size, p: Convolve(p(torch.rand(1, 5, 6)), (3, 4), (size[0] + 4, size[1])),
    "narrow scene": lambda size, p: Convolve(p(torch.rand(1, 5, 6)), (24, 31), size),
    "surrounded": lambda size, p: Convolve(p(torch.rand(1, *size))).surrounded,
    "separable": lambda size, p: Separable(p(torch.randn(7, size[0])), p(torch.randn(5, size[1]))),
    "decimate": lambda size, p: Decimate(size, (7, 4)),
    "blur and decimate": lambda size, p: Decimate(size, (5, 8), 0.5),
    "shade": lambda size, p: Shade(p(torch.rand(size))),
    "warp": lambda size, p: Warp(p(turned()), size),
    "warp to frames": lambda size, p: Warp(p(turned((2,))), size, (6, 7), "bilinear", "border"),
    "composed": lambda size, p: (
        Decimate(size, (4, 5)) @ Convolve(p(torch.rand(3, 3)), size) @ Shade(p(torch.rand(size)))
    ),
    "a user's": lambda size, p: Differences(p(torch.tensor(0.7)), size),
    "lensless camera": lambda size, p: lensless(p(torch.rand(1, size[0] + 4, size[1]))),
    "distant camera": lambda size, p: (
        lineament.DistantCamera((4, 5), 0.4, smear=Motion(2, 30), scene_size=size).optics
    ),
    "placement": lambda size, p: placement([Square(3 + 2j, 5 + 1j)] * 2, size, 12),
}
each_operator = pytest.mark.parametrize("name", OPERATORS)
DEVICES = ["meta", *["cuda"] * torch.cuda.is_available()]


def make(name, size=(9, 11), learned=False):
    torch.manual_seed(0)
    operator = OPERATORS[name](size, nn.Parameter if learned else lambda x: x).double()
    return operator, torch.randn(2, 3, *operator.scene_size).double()


@each_operator
@pytest.mark.parametrize("size", SIZES)
def test_adjoint(name, size):
    operator, x = make(name, size)
    y = torch.randn_like(operator(x))
    assert y.shape[-2:] == operator.size
    assert float((operator(x) * y).sum()) == pytest.approx(float((x * operator.adjoint(y)).sum()))


@each_operator
@pytest.mark.parametrize("way", ["forward", "adjoint"])
def test_gradients_match_differences_again_and_again(name, way):
    """To the input and to each parameter; and a step of an optimiser is seen by the next call."""
    operator, x = make(name, learned=name != "surrounded")
    given = (x if way == "forward" else torch.randn_like(operator(x))).detach().requires_grad_()
    weights = torch.randn_like(getattr(operator, way)(given))

    def cost():
        return (getattr(operator, way)(given) * weights).sum()

    for part in (given, *operator.parameters()) * 2:
        (gradient,) = torch.autograd.grad(cost(), part)
        step = 1e-7 * torch.randn_like(part)
        with torch.no_grad():
            before = cost()
            part += step
            assert float(cost() - before) == pytest.approx(float((gradient * step).sum()), rel=1e-3)


@each_operator
def test_a_batch_is_its_pictures(name):
    operator, x = make(name)
    y = operator(x)
    torch.testing.assert_close(y[1], operator(x[1]))
    torch.testing.assert_close(operator.adjoint(y)[1], operator.adjoint(y[1]))
    torch.testing.assert_close(
        operator.solve_normal(x, 0.1, 5)[1], operator.solve_normal(x[1], 0.1, 5)
    )


@each_operator
@pytest.mark.parametrize("device", DEVICES)
def test_moves_between_devices_and_precisions(name, device):
    operator, x = make(name)
    expected = operator(x).float()
    torch.testing.assert_close(operator.float()(x.float()), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(pickle.loads(pickle.dumps(operator))(x.float()), operator(x.float()))
    y = operator.to(device)(x.float().to(device))
    assert (y.device.type, y.shape, y.dtype) == (device, expected.shape, torch.float32)
    assert operator.adjoint(y).device.type == device


@each_operator
def test_normal_equations_are_solved(name):
    operator, x = make(name)
    solved = operator.solve_normal(operator.adjoint(operator(x)) + 0.5 * x, 0.5, steps=300)
    torch.testing.assert_close(solved, x, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", [name for name in OPERATORS if name != "a user's"])
def test_a_scene_of_another_size_is_refused(name):
    operator, x = make(name)
    with pytest.raises(lineament.SettingsError, match=str(operator.scene_size[1])):
        operator(x[..., 1:])


def test_operators_that_do_not_fit_are_not_composed():
    with pytest.raises(lineament.SettingsError, match=r"\(4, 4\).*\(5, 5\)"):
        Shade(torch.ones(5, 5)) @ Decimate((8, 8), (4, 4))


@pytest.mark.parametrize("size", [*SIZES, (24, 24)])
@pytest.mark.parametrize("circular", [True, False])
def test_convolution_matches_scipy(size, circular):
    scene, psf = np.random.default_rng(0).random((2, *size))
    full = signal.convolve2d(scene, psf, boundary="wrap" if circular else "fill")
    expected = full[size[0] // 2 :, size[1] // 2 :][: size[0], : size[1]]
    got = Convolve(torch.from_numpy(psf), circular=circular)(torch.from_numpy(scene)[None])
    np.testing.assert_allclose(got[0], expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_any_scene_psf_and_sensor_match_scipy(seed):
    rng = np.random.default_rng(seed)
    scene, psf, sensor = (rng.random(rng.integers(1, 20, 2)) for _ in range(3))
    psf *= rng.random(psf.shape) < rng.uniform(0.1, 1)
    whole = ndimage.convolve(np.pad(scene, 40), psf, mode="constant")
    top, left = 40 + (np.subtract(scene.shape, sensor.shape)) // 2
    got = Convolve(torch.from_numpy(psf), sensor.shape, scene.shape)(torch.from_numpy(scene)[None])
    np.testing.assert_allclose(
        got[0], whole[top:, left:][: len(sensor), : sensor.shape[1]], atol=1e-10
    )


def test_warp_matches_scipy():
    scene, matrix = np.random.default_rng(0).random((9, 12)), turned().double()
    (a, b, right), (c, d, down) = matrix.tolist()
    expected = ndimage.affine_transform(
        scene, [[d, c], [b, a]], (down, right), (7, 8), order=1, mode="nearest"
    )
    got = Warp(matrix, (9, 12), (7, 8), "bilinear", "border")(torch.from_numpy(scene)[None])
    np.testing.assert_allclose(got[0], expected, atol=1e-10)


def test_decimation_matches_pillow(face):
    grey = face.convert("F")
    got = Decimate((256, 256), (44, 30))(tensor(grey))
    np.testing.assert_allclose(got[0] * 255, grey.resize((30, 44), Image.BICUBIC), atol=1e-2)


def test_a_psf_that_is_changed_in_place_is_seen():
    psf = torch.zeros(1, 9, 9)
    psf[0, 4, 4] = 1
    optics, scene = Convolve(psf), torch.rand(1, 9, 9)
    torch.testing.assert_close(optics(scene), scene)
    psf.copy_(psf.roll(4, 2))
    torch.testing.assert_close(optics(scene)[..., 4:], scene[..., :5])
    assert optics(scene)[..., :4].abs().max() < 1e-6


@pytest.mark.parametrize("shape", [(32, 32), (3, 32, 32)])
def test_a_cameras_capture_passes_gradients_to_its_psf_and_it_still_restores(plain, face, shape):
    psf = nn.Parameter(lineament.random_mask(32)[0].expand(shape).clone())
    camera = lineament.lensless_camera(psf, boundary="circular", sensor=Sensor(1e7, 1e-5, 16))
    assert [id(part) for part in camera.optics.parameters()] == [id(psf)]
    scene = tensor(face.resize((32, 32)))
    for seed in range(2):
        capture = camera.capture(scene, np.random.default_rng(seed))
        capture.var().backward()
    assert psf.grad.isfinite().all()
    assert (psf.grad[psf == 0] != 0).all()
    assert plain.restore(capture, camera, aligned=True).status == "ok"


def test_shot_noise_has_the_gradient_of_its_variance():
    light = torch.full((1, 300, 300), 0.4, requires_grad=True)
    for electrons in (20, 20_000):
        cost = (Sensor(electrons).read(light, np.random.default_rng(0)) - light).square().sum()
        assert float(torch.autograd.grad(cost, light)[0].mean()) == pytest.approx(
            1 / electrons, rel=0.03
        )


@pytest.mark.parametrize("angle", [0, 30, 90, 135])
def test_a_smear_has_the_moments_of_its_shape(angle):
    def spread(kernel):
        y, x = np.indices(kernel.shape[1:]) - kernel.shape[1] // 2
        assert float(kernel.sum()) == pytest.approx(1)
        return np.cov([x.ravel(), -y.ravel()], aweights=kernel.flatten(), bias=True)

    along = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    np.testing.assert_allclose(
        spread(Motion(10, angle).kernel(2)), 20**2 / 12 * np.outer(along, along), atol=0.3
    )
    np.testing.assert_allclose(spread(Defocus(8).kernel()), 8**2 / 4 * np.eye(2), atol=0.3)


def test_conjugate_gradients_match_a_direct_solution_and_rest_once_solved():
    torch.manual_seed(0)
    root, target = torch.randn(2, 1, 30, 30).double()
    matrix = root @ root.mT + torch.eye(30)
    got = conjugate_gradients(lambda x: matrix @ x, torch.stack([target, 0 * target]), 500)
    torch.testing.assert_close(got[0], torch.linalg.solve(matrix, target))
    assert not got[1].any()
