"""Random cameras. Each gives a face as the refiner will meet it: captured, solved and aligned."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras import masks
from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import Readout
from lineament.cameras.setup import Setup
from lineament.faces.alignment import Square, inverse
from lineament.files.captures import RawFrame
from lineament.networks.refiner import SIZE
from lineament.physics import Jpeg, Resize, Sensor
from lineament.pixels import blur, resize, to_display, to_linear, to_rgb, warp
from lineament.problems.capture import SolvedCapture
from lineament.problems.photograph import Photograph
from lineament.problems.problem import FaceProblem, face_problem
from lineament.problems.solved import View
from lineament.solvers.spectrum import frequencies
from lineament.training.field import record_in_the_field
from lineament.training.variation import Rng, log_uniform, shading

_MASKS = 96
_WHOLE = Square.whole((SIZE, SIZE))
Posed = tuple[FaceProblem, Tensor]
"""A problem, and its truth."""


@dataclass(frozen=True, eq=False)
class Pair:
    """What the refiner is given, and what it should give; both in RGB."""

    measured: Tensor
    truth: Tensor
    hints: Tensor

    @classmethod
    def of(cls, problem: FaceProblem, truth: Tensor) -> Self:
        measured, gain = problem.refiner_input
        return cls(to_rgb(measured), to_rgb(truth * gain), problem.hints)


def degrade(face: Tensor, rng: Rng) -> Pair:
    return Pair.of(*random_problem(face, rng))


def random_problem(face: Tensor, rng: Rng) -> Posed:
    """A (3, 256, 256) face through a random camera."""
    is_grey = bool((face[0, ::16] == face[2, ::16]).all())
    camera = (_lensless, _distant, _field)[rng.choice(3, p=(0.26, 0.38, 0.36))]
    return camera(face[:1] if is_grey else face, rng)


def _field(face: Tensor, rng: Rng) -> Posed:
    photograph, truth = record_in_the_field(face, rng)
    return face_problem([View(photograph, Square.whole(photograph.input_size))]), truth


def _distant(face: Tensor, rng: Rng) -> Posed:
    low, high = [(12, 24), (24, 56), (56, 112), (112, 256)][
        rng.choice(4, p=(0.17, 0.6, 0.15, 0.08))
    ]
    side = SIZE if rng.random() < 0.03 else round(log_uniform(rng, low, high))
    camera = DistantCamera((side, side))
    if rng.random() < 0.6:
        camera = DistantCamera(
            (side, side),
            blur=rng.uniform(0.1, 0.75 if side < 56 else 1.6) * (rng.random() < 0.85),
            sensor=Sensor(read_noise=log_uniform(rng, 1, 8 if side < 56 else 16) / 255, bits=8),
            jpeg=int(rng.triangular(30, 75, 98)) if rng.random() < 0.75 else None,
        )
        if 20 < side < 64 and rng.random() < 0.33:
            return _burst(face, camera, rng), face
    square, scene = _WHOLE, face
    if rng.random() < 0.25:  # A tilted head: the pixel grid lies askew on the aligned face.
        square = square.moved(turn=rng.normal(0, 0.2))
        scene = warp(face, inverse(square.matrix(SIZE)), (SIZE, SIZE), cv2.BORDER_REFLECT)
    if camera == DistantCamera(camera.size) and rng.random() < 0.25:
        picture = Resize(camera.size, rng.choice(["box", "bilinear", "lanczos"]))(scene)
    else:
        picture = camera.capture(scene, rng)
    if side < 112 and rng.random() < 0.1:  # Someone has enlarged it already.
        side = round(log_uniform(rng, 1.5 * side, SIZE))
        kind = rng.choice(["nearest", "bilinear", "bicubic"], p=(0.15, 0.35, 0.5))
        picture = Jpeg(int(rng.integers(75, 101)))(Resize((side, side), kind)(picture))
    return face_problem([View(Photograph.of(picture), square.rescaled(side / SIZE))]), face


def _burst(face: Tensor, camera: DistantCamera, rng: Rng) -> FaceProblem:
    """Several frames of a face that moves a little, registered almost exactly."""
    side, views = camera.size[0], []
    scene = resize(face, (3 * side, 3 * side))  # As good as the whole face, and quicker to move.
    for number in range(int(rng.integers(3, 17))):
        shift, error = (
            complex(*x) / side * (number > 0)
            for x in (rng.uniform(-1, 1, 2), rng.normal(0, 0.03, 2))
        )
        square = Square.whole(camera.size).moved(shift)
        moved = warp(scene, inverse(square.rescaled(3).matrix(3 * side)), (3 * side, 3 * side))
        views.append(View(Photograph.of(camera.capture(moved, rng)), square.moved(error), number))
    return face_problem(views)


def _lensless(face: Tensor, rng: Rng) -> Posed:
    ideal = rng.random() < 0.65  # The face fills the field, and the model is exact.
    camera, strength = _camera(
        int(rng.integers(_MASKS // 2 if ideal and rng.random() < 0.85 else _MASKS))
    )
    square, scene = _WHOLE, face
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
