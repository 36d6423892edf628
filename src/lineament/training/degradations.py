"""Random cameras. Each gives a face as the refiner will meet it: captured, solved and aligned."""

from dataclasses import dataclass
from typing import Self

import cv2
from torch import Tensor

from lineament.cameras.distant import DistantCamera
from lineament.faces.alignment import Square, inverse
from lineament.networks.refiner import SIZE
from lineament.physics import Jpeg, Resize, Sensor
from lineament.pixels import resize, to_rgb, warp
from lineament.problems.photograph import Photograph
from lineament.problems.problem import FaceProblem, face_problem
from lineament.problems.solved import View
from lineament.training.field import record_in_the_field
from lineament.training.lensless import Posed, in_room, through_mask
from lineament.training.variation import Rng, log_uniform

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
        return cls(to_rgb(measured), to_rgb(truth * gain), problem.hints)


def degrade(face: Tensor, rng: Rng) -> Pair:
    return Pair.of(*random_problem(face, rng))


def random_problem(face: Tensor, rng: Rng) -> Posed:
    """A (3, 256, 256) face through a random camera."""
    is_grey = bool((face[0, ::16] == face[2, ::16]).all())
    camera = (through_mask, in_room, _distant, _field)[rng.choice(4, p=(0.22, 0.06, 0.38, 0.34))]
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
        kind = rng.choice(["nearest", "bilinear", "bicubic"], p=(0.3, 0.3, 0.4))
        picture = Resize((side, side), kind)(picture)
        picture = Jpeg(int(rng.integers(75, 101)))(picture) if rng.random() < 0.6 else picture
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
