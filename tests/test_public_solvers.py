"""The solvers that take any operator, against direct solutions."""

import numpy as np
import pytest
import torch
from scipy import optimize

from lineament.physics import Convolve, Decimate, Shade
from lineament.solvers import admm, fista, plug_and_play, tikhonov

SIZE = 8, 10
KERNEL = torch.tensor([[0.0, 1, 2], [1, 5, 1], [1, 0, 1]]).double() / 12
OPERATORS = {
    "circular": lambda: Convolve(KERNEL, SIZE, circular=True),
    "cropped": lambda: Convolve(KERNEL, SIZE),
    "wide": lambda: Convolve(KERNEL, (6, 8), SIZE),
    "composed": lambda: (Decimate(SIZE, (6, 7)) @ Convolve(KERNEL, SIZE)).double(),
}
each_operator = pytest.mark.parametrize("name", OPERATORS)


def problem(name):
    """The operator, it as a matrix, and a noisy capture of a scene that is half dark."""
    torch.manual_seed(0)
    operator = OPERATORS[name]()
    matrix = operator(torch.eye(80).double().view(80, 1, *SIZE)).flatten(1).T.numpy()
    capture = operator(torch.randn(2, 1, *SIZE).double().clamp_min(0))
    return operator, matrix, capture + 0.05 * torch.randn_like(capture)


@each_operator
def test_tikhonov(name):
    operator, matrix, capture = problem(name)
    expected = np.linalg.solve(
        matrix.T @ matrix + 0.02 * np.eye(80), matrix.T @ capture[1].numpy().ravel()
    )
    np.testing.assert_allclose(tikhonov(operator, capture, 0.02)[1].flatten(), expected, atol=1e-5)


@each_operator
def test_fista_matches_scipys_nonnegative_least_squares(name):
    operator, matrix, capture = problem(name)
    valid = (torch.rand(capture.shape[1:]) < 0.9).double()
    rows = np.vstack([matrix * valid.numpy().reshape(-1, 1), 0.02**0.5 * np.eye(80)])
    expected, _ = optimize.nnls(rows, np.pad((capture[1] * valid).flatten(), (0, 80)))
    got = fista(operator, capture, 0.02, 600, valid=valid)
    np.testing.assert_allclose(got[1].flatten(), expected, atol=2e-3)


def test_fistas_own_transforms_take_the_same_steps():
    operator, capture = Convolve(KERNEL.float(), SIZE).surrounded, problem("cropped")[2][0].float()
    general = Shade(torch.ones(SIZE)) @ operator
    torch.testing.assert_close(
        *(fista(x, capture, 0.05, 400) for x in (operator, general)), atol=1e-3, rtol=0
    )


@each_operator
def test_admm_reaches_the_least_cost_that_scipy_finds(name):
    operator, matrix, capture = problem(name)
    y, circular = capture[1].numpy().ravel(), name != "cropped"

    def slopes(x):  # Only that one's grid has darkness around the scene.
        x = x.reshape(SIZE) if circular else np.pad(x.reshape(SIZE), 1)
        return np.concatenate([(np.roll(x, 1, axis) - x).ravel() for axis in (0, 1)])

    differences = np.stack([slopes(row) for row in np.eye(80)], 1)

    def cost(x):
        smooth, misfit = np.hypot(differences @ x, 1e-5), matrix @ x - y
        slope = matrix.T @ misfit + 0.01 * differences.T @ (differences @ x / smooth)
        return misfit @ misfit / 2 + 0.01 * smooth.sum(), slope

    best = optimize.minimize(cost, np.zeros(80), jac=True, bounds=[(0, None)] * 80, tol=1e-13)
    got = admm(operator, capture, 0.01, 250)
    assert got.shape == (2, 1, *SIZE)
    assert got.min() >= 0
    assert cost(got[1].numpy().ravel())[0] < 1.005 * best.fun


@pytest.mark.parametrize("solver", [admm, fista])
def test_solvers_stop_by_themselves_and_keep_to_the_support(solver):
    operator, _, capture = problem("cropped")
    support, changes = (torch.arange(10) < 6).double(), []
    got = solver(operator, capture, 0.02, support=support, changes=changes)
    assert 10 < len(changes) < 300
    assert (got[..., :6].max() > 0.5, got[..., 6:].max()) == (True, 0)
    torch.testing.assert_close(
        got, solver(operator, capture, 0.02, 500, support=support), atol=0.06, rtol=0
    )


@each_operator
def test_plug_and_play_with_a_linear_denoiser_is_tikhonov(name):
    """z = v / (1 + c) is the proximal step of the ridge c · weight."""
    operator, _, capture = problem(name)
    got = plug_and_play(operator, capture, lambda v: v / 1.5, 0.1, steps=60)
    torch.testing.assert_close(got, tikhonov(operator, capture, 0.05), atol=1e-4, rtol=0)


@each_operator
def test_the_weight_can_be_learned(name):
    operator, _, capture = problem(name)
    weight = torch.tensor(0.1).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda w: tikhonov(operator, capture, w, 12).sum(), weight)
