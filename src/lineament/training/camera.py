"""The recipe that tunes the refiner to one lensless camera, from simulated or real pairs."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import PLAIN
from lineament.errors import InputError
from lineament.faces.alignment import Square, inverse
from lineament.faces.finder import FaceFinder
from lineament.faces.registration import Reference
from lineament.files.captures import RawFrame, read_frame
from lineament.files.listing import CAPTURES, list_inputs
from lineament.files.pictures import read_face
from lineament.networks.refiner import SIZE, Refiner
from lineament.physics import Sensor
from lineament.pipeline.loading import naming
from lineament.pixels import blur, resize, to_grey, to_rgb, warp
from lineament.problems.capture import SolvedCapture
from lineament.problems.problem import FaceProblem, face_problem
from lineament.problems.solved import View
from lineament.training.degradations import Pair
from lineament.training.faces import FaceSet, Track
from lineament.training.refiner import RefinerRecipe
from lineament.training.variation import Rng, log_uniform, misalign, pick, recolour

_USUAL_ELECTRONS = 10_000


def simulated_pairs(camera: LenslessCamera, faces: FaceSet, count: int, track: Track) -> list[Pair]:
    """Faces of many sizes and exposures, through the camera's optics, shading and noise."""
    # Simulation gives upright light, so nothing is left for the readout to undo.
    camera = replace(
        camera, gain=None, setup=replace(camera.setup, readout=PLAIN, refocus=False, planes=None)
    )
    sensor = (
        camera.sensor
        if camera.sensor.electrons
        else replace(camera.sensor, electrons=_USUAL_ELECTRONS)
    )
    size, pairs = camera.scene_size, []
    for number in track(range(count), "Simulating pairs"):
        rng = np.random.default_rng([2, number])
        face = recolour(faces.draw(rng)[0], rng)
        side = round(min(size) * (camera.setup.field or 1) * rng.uniform(0.45, 1))
        square = Square(Square.whole(size).centre, side).moved(
            complex(*rng.normal(0, 0.03, 2)), turn=rng.normal(0, 0.05)
        )
        scene = warp(
            resize(face, (side, side)), inverse(square.matrix(side)), size, cv2.BORDER_CONSTANT
        ).clamp(0, 1)
        light = replace(camera, sensor=Sensor()).capture(scene, rng)
        solved = SolvedCapture.of(
            RawFrame(sensor.read(light * log_uniform(rng, 0.15, 0.9) / light.max(), rng)), camera
        )
        pairs.append(_pair(face_problem([View(solved, square.rescaled(1 / solved.binning))]), face))
    return pairs


def real_pairs(
    camera: LenslessCamera, captures: Path, truths: Path, finder: FaceFinder, track: Track
) -> list[Pair]:
    """Each capture that shows a face, with the FFHQ-framed picture of the same name."""
    known = {item.path.stem: item.path for item in list_inputs([truths]).inputs}
    pairs = []
    for item in track(
        [i for i in list_inputs([captures], CAPTURES).inputs if i.path.stem in known], "Solving"
    ):
        frame = read_frame(item.path)
        with naming(item.path):
            solved = SolvedCapture.of(frame, camera)
        truth = resize(read_face(known[item.path.stem]), (SIZE, SIZE))
        for face in finder.find(solved.picture, solved.search).faces[:1]:
            match = Reference(truth, Square.whole((SIZE, SIZE))).match(solved.picture, face.square)
            pairs.append(_pair(face_problem([View(solved, match.square)]), truth))
    if len(pairs) < 2:
        raise InputError(
            f"{captures}: tuning needs captures of faces, named like the pictures in {truths}"
        )
    return pairs


def _pair(problem: FaceProblem, truth: Tensor) -> Pair:
    """The truth takes the measurement's exposure and shading: the refiner must not relight."""
    measured, _ = problem.refiner_input
    truth = to_grey(truth) if len(measured) == 1 else truth
    gains = (blur(measured.clamp(0, 1), 24) + 0.02) / (blur(truth, 24) + 0.02)
    middle = gains[:, 96:192, 96:160].mean((1, 2), keepdim=True)
    relit = truth * middle * to_grey(gains / middle)
    return Pair(to_rgb(measured), to_rgb(relit.clamp(0, 1)), problem.hints)


class CameraRecipe(RefinerRecipe):
    """Half the examples stay general, so that a few hundred pairs are not learned by heart."""

    name = "camera"
    rate = 1.5e-4

    def __init__(self, refiner: Refiner, faces: FaceSet, pairs: list[Pair]) -> None:
        super().__init__(faces)
        self.network, self.pairs = refiner.train().requires_grad_(), pairs

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        if not held_out and rng.random() < 0.5:
            return super().sample(rng)
        pair = self.pairs[pick(len(self.pairs), rng, held_out)]
        seed = int(rng.integers(2**32))
        measured, truth = (
            misalign(x, np.random.default_rng(seed), 1) for x in (pair.measured, pair.truth)
        )
        return measured, pair.hints, truth
