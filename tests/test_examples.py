"""The gallery runs, and each example shows what it says."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import psnr, tensor
from PIL import Image

import lineament
from lineament.evaluation.conditions import condition
from lineament.physics.conjugate import conjugate_gradients

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def decibels(capsys, monkeypatch, tmp_path):
    """Runs an example, and gives the figures that it prints."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [""])

    def run(name):
        with torch.random.fork_rng():
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return [float(x) for x in re.findall(r"([\d.]+) dB", capsys.readouterr().out)]

    return run


def test_the_learned_mask_beats_a_random_one_on_another_person(decibels, plain, face):
    random, learned = decibels("learn_mask.py")
    assert learned > random + 2
    mask = np.asarray(Image.open("mask.png"), np.float32)
    assert (np.unique(mask).tolist(), mask.mean()) == ([0, 1], 0.5)
    qualities = []
    for psf in (lineament.random_mask(256, 1), mask):
        camera = lineament.lensless_camera(
            psf, boundary="circular", gain=1, sensor=lineament.Sensor(40_000)
        )
        result = plain.restore(lineament.simulate(face, camera), camera, aligned=True)
        qualities.append(psnr(result.faces[0].array, face))
    assert qualities[1] > qualities[0] + 2


@pytest.mark.parametrize("name", ["unrolled_solver.py", "own_denoiser.py"])
def test_a_prior_beats_tikhonov(decibels, name):
    plain, better = decibels(name)
    assert better > plain + 1.5


class LinearPhysics:
    """What the example uses of DeepInverse's, which needs torchvision and so is no dependency."""

    def __init__(self, A, A_adjoint, tol):  # noqa: N803
        self.A, self.A_adjoint = A, A_adjoint

    def prox_l2(self, z, y, gamma):
        target = self.A_adjoint(y) + z / gamma
        return conjugate_gradients(lambda x: self.A_adjoint(self.A(x)) + x / gamma, target, 50)


def test_an_operator_serves_as_linear_physics(decibels, monkeypatch):
    deepinv = SimpleNamespace(physics=SimpleNamespace(LinearPhysics=LinearPhysics))
    monkeypatch.setitem(sys.modules, "deepinv", deepinv)
    capture, solved = decibels("deepinverse.py")
    assert solved > capture + 5


def test_a_method_of_ones_own_uses_the_frames(plain, face):
    frames = condition("burst-44").shoot(tensor(face), np.random.default_rng(0)).frames
    settings = lineament.Settings(method=f"{EXAMPLES / 'own_method.py'}:direct", detail=0)
    own = lineament.Restorer(settings, plain.networks).restore(frames, aligned=True, burst=True)
    single = plain.restore(frames[0], aligned=True)
    assert own.faces[0].level == "inferred"
    assert psnr(own.faces[0].array, face) > psnr(single.faces[0].array, face)
