"""Random cameras. Each gives a face as the refiner will meet it: captured, solved and aligned."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.cameras.distant import DistantCamera
from lineament.faces.alignment import Square, crop, cut_out, inverse
from lineament.networks.refiner import SIZE
from lineament.physics import Jpeg, Resize, Sensor, VideoCodec
from lineament.pixels import resize, size_of, to_rgb, warp
from lineament.problems.photograph import Photograph
from lineament.problems.problem import FaceProblem, face_problem
from lineament.problems.solved import View
from lineament.solvers.jpeg import BLOCK
from lineament.training.field import record_in_the_field
from lineament.training.lensless import Posed, in_room, through_mask
from lineament.training.variation import Rng, log_uniform, one_of

_WHOLE = Square.whole((SIZE, SIZE))


@dataclass(frozen=True, eq=False)
class Pair:
    """What the refiner is given, and what it should give; both in RGB."""

    measured: Tensor
    truth: Tensor
    hints: Tensor

    @classmethod
    def of(cls, problem: FaceProblem, truth: Tensor) -> Self:
        measured, gain = problem.refiner_input
        truth = truth * gain
        if (inside := problem.inside_at(SIZE)) is not None:  # Nothing is to be drawn beyond it.
            truth = measured.lerp(truth, inside)
        return cls(to_rgb(measured), to_rgb(truth), problem.hints)


def degrade(face: Tensor, rng: Rng) -> Pair:
    return Pair.of(*random_problem(face, rng))


def random_problem(face: Tensor, rng: Rng) -> Posed:
    """A (3, 256, 256) face through a random camera."""
    is_grey = bool((face[0, ::16] == face[2, ::16]).all())
    camera = (through_mask, in_room, distant, _field)[rng.choice(4, p=(0.22, 0.025, 0.365, 0.39))]
    return camera(face[:1] if is_grey else face, rng)


def _field(face: Tensor, rng: Rng) -> Posed:
    square = _WHOLE
    if is_askew := rng.random() < 0.25:
        square = _WHOLE.moved(complex(*rng.normal(0, 0.01, 2)), turn=rng.normal(0, 0.2))
        face = warp(face, inverse(square.matrix(SIZE)), (SIZE, SIZE), cv2.BORDER_REFLECT)
    photograph, truth = record_in_the_field(face, rng)
    truth = crop(truth, square, SIZE) if is_askew else truth
    square = square.rescaled(photograph.input_size[0] / SIZE)
    if rng.random() < 0.1:  # The frame cuts the face.
        near = square.moved(complex(*rng.normal(0, 0.1, 2)), 0.7)
        picture, within = cut_out(photograph.recorded, near, 0, BLOCK)
        square = square.rescaled(1, near.centre - within.centre)
        photograph = replace(Photograph.of(picture, photograph.smear), is_open=photograph.is_open)
    return face_problem([View(*photograph.examined(square))]), truth


def distant(face: Tensor, rng: Rng) -> Posed:
    low, high = [(12, 24), (24, 56), (56, 112), (112, 256)][
        rng.choice(4, p=(0.16, 0.55, 0.18, 0.11))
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
        shrink = Resize(camera.size, one_of(rng, {"box": 0.3, "bilinear": 0.4, "lanczos": 0.3}))
        picture = shrink(scene)
    else:
        picture = camera.capture(scene, rng)
    if side < 112 and rng.random() < 0.1:  # Someone has enlarged it already.
        side = round(log_uniform(rng, 1.5 * side, SIZE))
        zoom = Resize((side, side), one_of(rng, {"nearest": 0.3, "bilinear": 0.3, "bicubic": 0.4}))
        picture = zoom(picture)
        picture = Jpeg(int(rng.integers(75, 101)))(picture) if rng.random() < 0.6 else picture
    return face_problem([View(Photograph.of(picture), square.rescaled(side / SIZE))]), face


def _burst(face: Tensor, camera: DistantCamera, rng: Rng) -> FaceProblem:
    """Several frames of a face that moves a little, registered almost exactly."""
    side, is_video = camera.size[0], rng.random() < 0.4
    scene = resize(face, (3 * side, 3 * side))  # As good as the whole face, and quicker to move.
    count = int(rng.integers(3, 21 if is_video else 17))
    shifts = rng.uniform(-1, 1, (count, 2)) @ (1, 1j) / side
    if is_video:  # It glides, and the frames are coded together.
        shifts, camera = (0.3 * shifts[0] + 0.1 * shifts).cumsum(), replace(camera, jpeg=None)
    first = int(rng.integers(count))
    squares = [Square.whole(camera.size).moved(shift) for shift in shifts - shifts[first]]
    moved = (warp(scene, inverse(s.rescaled(3).matrix(3 * side)), size_of(scene)) for s in squares)
    frames = torch.stack([camera.capture(picture, rng) for picture in moved])
    frames = (
        VideoCodec(int(rng.integers(18, 32)), preset="veryfast")(frames) if is_video else frames
    )
    errors = rng.normal(0, 0.03, (count, 2)) @ (1, 1j) / side
    return face_problem(
        [
            View(Photograph.of(frames[n]), squares[n].moved(errors[n] * (n != first)), n)
            for n in np.roll(range(count), -first).tolist()
        ]
    )
