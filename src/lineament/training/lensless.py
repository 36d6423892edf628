"""Random lensless cameras, and what the solver makes of a face behind each."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras import masks
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import PLAIN, Readout
from lineament.cameras.setup import Setup
from lineament.faces.alignment import Square, inverse
from lineament.faces.staging import cluttered, off_centre, over
from lineament.files.captures import RawFrame
from lineament.networks.refiner import SIZE
from lineament.physics import Convolve, Sensor
from lineament.pixels import blur, relight, resize, to_display, to_linear, warp
from lineament.problems.capture import SolvedCapture
from lineament.problems.problem import FaceProblem, face_problem
from lineament.problems.solved import View
from lineament.solvers.spectrum import frequencies
from lineament.training.variation import Rng, log_uniform, shading

_MASKS = 96
Posed = tuple[FaceProblem, Tensor]
"""A problem, and its truth."""


def through_mask(face: Tensor, rng: Rng) -> Posed:
    """Behind a circular camera, whose solution is one division and so quick to make."""
    ideal = rng.random() < 0.65  # The face fills the field, and the model is exact.
    camera, strength = _camera(
        int(rng.integers(_MASKS // 2 if ideal and rng.random() < 0.85 else _MASKS))
    )
    square, scene = Square.whole((SIZE, SIZE)), face
    if not ideal:
        if rng.random() < 0.6:
            scene = face = to_display(to_linear(face) * shading(rng, SIZE))
        if rng.random() < 0.5:
            scene = blur(scene, rng.uniform(0.3, 1.8))
        side = int(rng.integers(110, 230))
        square = Square(square.centre, side).moved(turn=rng.normal(0, 0.06))
        border = cv2.BORDER_CONSTANT if rng.random() < 0.6 else cv2.BORDER_REFLECT
        scene = warp(
            resize(scene, (side, side)), inverse(square.matrix(side)), (SIZE, SIZE), border
        )
    # The light is set against the mask's strength, so that every mask covers the same range.
    low, high = [(3e4, 2e5), (2e5, 8e6), (8e6, 1e10)][rng.choice(3, p=(0.13, 0.77, 0.1))]
    electrons = max(log_uniform(rng, low, high) / strength, 300)
    if rng.random() < 0.07:
        camera = replace(camera, transfer="display")
    capture = camera.optics(camera.light(scene))
    if not ideal and rng.random() < 0.45:
        capture = _staircase(capture, electrons, rng)
    capture = RawFrame(Sensor(electrons).read(capture, rng))
    solved = SolvedCapture.of(capture, camera, noisier=1 if ideal else log_uniform(rng, 0.4, 2.5))
    return face_problem([View(solved, square)]), face


def in_room(face: Tensor, rng: Rng) -> Posed:
    """Behind a cropped sensor, mostly in a lit room. The sensor is small, to be solved quickly."""
    height = 8 * int(rng.integers(14, 20))
    size, whole = (height, height + 8 * int(rng.integers(4))), (2 * height, 5 * height // 2)
    seed, kind = int(rng.integers(1000, 2000)), rng.random()
    if kind < 0.6:
        psf = masks.diffuser_psf(size, rng.uniform(7, 18), seed)
    elif kind < 0.8:
        psf = masks.contour_mask(3 * height // 4, rng.uniform(8, 24), seed)
    else:
        psf = masks.radial_mask(3 * height // 4, int(rng.integers(60, 140)), seed)
    psf = blur(psf, rng.uniform(0.3, 0.8)) if rng.random() < 0.5 else psf
    setup = Setup(PLAIN, refocus=False)
    camera, optics = LenslessCamera(psf, setup=setup, sensor_size=size), Convolve(psf, size, whole)
    square = off_centre(size, height * rng.uniform(0.75, 0.98), rng)
    wall = torch.full((3, *whole), rng.uniform(0.05, 0.4) * (rng.random() < 0.75))
    wall = cluttered(wall, int(rng.integers(50)) * bool(wall.any()), (0.03, 0.5), rng)
    placed = square.rescaled(1, -complex(*optics.corner[::-1]))
    light = optics(to_linear(over(face, placed, to_display(wall[: len(face)]))))
    capture = Sensor(log_uniform(rng, 5e3, 3e5)).read(light / light.max(), rng)
    solved = SolvedCapture.of(RawFrame(capture), camera)
    # Exposure is automatic, and the truth must have the same.
    exposure = solved.gain / solved.solution.unit * float(psf.sum() / light.max())
    return face_problem([View(solved, square)]), relight(face, exposure)


def _staircase(capture: Tensor, electrons: float, rng: Rng) -> Tensor:
    """Coarse quantisation, after binning.

    Where a capture is darkest, too little noise is left to dither the rounding. Its steps
    survive the averaging, and come out of the solver as coloured arcs.
    """
    noise = (float(capture.max()) / electrons) ** 0.5
    step = min(float(capture.max() - capture.min()) / 12, rng.uniform(2, 7) * noise) + 1e-9
    levels = (capture - capture.amin((1, 2), keepdim=True)) / step
    return capture - rng.uniform(0.1, 0.3) * step * (2 * np.pi * levels).sin() * (-levels / 2).exp()


@cache
def _camera(index: int) -> tuple[LenslessCamera, float]:
    """One of a fixed set of cameras, and its |H|² where faces differ, against a random mask's.

    The first half have random masks of single pixels. None has the benchmark's.
    """
    rng, seed = np.random.default_rng([1, index]), 1000 + index
    size = int(rng.integers(50, 110)) * 2
    if index < _MASKS // 2:
        mask = masks.random_mask(SIZE, seed)
    elif index % 6 < 3:
        mask = masks.radial_mask(size, int(rng.integers(60, 200)), seed)
    elif index % 6 == 3:
        mask = masks.zone_mask(size, rng.uniform(6, 20))
    elif index % 6 == 4:
        mask = masks.contour_mask(size, rng.uniform(8, 30), seed)
    else:
        cell = int(rng.integers(2, 4))
        mask = masks.random_mask(size // cell, seed).kron(torch.ones(1, cell, cell))
    before = (SIZE - mask.shape[-1]) // 2
    psf = F.pad(mask, (before, SIZE - mask.shape[-1] - before) * 2)
    if index >= _MASKS // 2:
        psf = blur(psf, rng.uniform(0.3, 1.0))
    camera = LenslessCamera(psf, "circular", gain=1, setup=Setup(Readout(bayer="none")))
    band = (frequencies((SIZE, SIZE)) - 0.08).abs() < 0.03
    return camera, float(camera.convolution.transfer[0][band].abs().square().mean()) * SIZE**2
