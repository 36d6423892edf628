"""The problem of one face, as training, evaluation and restoring all pose it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from lineament.faces.alignment import Square, coverage, crop
from lineament.faces.placing import placement, project
from lineament.networks.refiner import SIZE, camera_hints
from lineament.physics import Operator, Shade
from lineament.pixels import brighten, relight, resize, size_of, to_grey
from lineament.problems.observation import Observation
from lineament.problems.solved import Estimate, SolvedFrame, View

FULL = 1024
_FEW_PIXELS = 128
_PLAIN = 0.5


@dataclass(frozen=True, eq=False)
class FaceProblem:
    """observation.frames ≈ operator(camera.light(face)) + surround, for an aligned sRGB face."""

    observation: Observation
    estimate: Estimate
    first: View[SolvedFrame]

    @cached_property
    def operator(self) -> Operator:
        """From a face, (..., C, 256, 256), to its part in the frames, (..., T, C, h, w)."""
        return self._optics @ self._placement

    @cached_property
    def surround(self) -> Tensor:
        """(T, C, h, w): the part in the frames of all that the scenes show outside the square."""
        seen, size = self.observation, self._optics.scene_size
        scenes = torch.stack([seen.camera.light(resize(scene, size)) for scene in seen.scenes])
        return self._optics(scenes * (1 - self._placement(torch.ones(1, SIZE, SIZE))))

    @cached_property
    def measured(self) -> Tensor:
        """(1 or 3, 256, 256): the linear estimate, aligned."""
        return self.measured_at(SIZE)

    @cached_property
    def measured_full(self) -> Tensor:
        """The same at 1024 pixels."""
        return self.measured_at(FULL)

    def measured_at(self, size: int) -> Tensor:
        return crop(self.estimate.picture, self.estimate.square, size)

    def inside_at(self, size: int) -> Tensor | None:
        """(1, size, size): 1 where the picture reaches, and 0 beyond; None if it holds it all."""
        return coverage(self.first.square, size_of(self.first.frame.picture), size)

    def bounded(self, face: Tensor) -> Tensor:
        """An aligned face of any size, with a plain grey wherever the picture does not reach."""
        inside = self.inside_at(face.shape[-1])
        return face if inside is None else (face - _PLAIN) * inside + _PLAIN

    @cached_property
    def shading_gain(self) -> Tensor | None:
        """The estimate's, aligned."""
        gain = self.estimate.shading_gain
        return None if gain is None else crop(gain, self.estimate.square, SIZE)

    @cached_property
    def refiner_input(self) -> tuple[Tensor, float]:
        """`measured` with its shading back in, so that its noise is even; then times a gain."""
        gain = self.shading_gain
        return brighten(self.measured if gain is None else relight(self.measured, 1 / gain))

    @property
    def hints(self) -> Tensor:
        return camera_hints(self.estimate.deconvolved, self.estimate.pixels_across)

    def with_estimate(self, face: Tensor) -> "FaceProblem":
        """The same problem with another solver's aligned sRGB face, (C, n, n), as its estimate."""
        face = to_grey(face) if len(self.estimate.picture) == 1 else face.expand(3, -1, -1)
        picture, square = face.detach().float().cpu(), Square.whole(size_of(face))
        estimate = replace(self.estimate, picture=picture, square=square, exact_to=0)
        if estimate.shading_gain is not None:  # The replay expects a face with its shading in.
            estimate = replace(estimate, shading_gain=None, replay=None)
        return replace(self, estimate=estimate)

    def residual(self, face: Tensor) -> float:
        """How far an aligned face of any size lies from the first frame, in units of its noise."""
        frame, square = self.first.frame, self.first.square
        fine = 4 if square.side < _FEW_PIXELS else 1
        return frame.residual(project(face, square, size_of(frame.picture), fine), self.observation)

    @cached_property
    def _optics(self) -> Operator:
        optics, shading = self.observation.camera.optics, self.observation.shading
        return optics if shading is None else optics @ Shade(shading)

    @cached_property
    def _placement(self) -> Operator:
        return placement(self.observation.squares, self._optics.scene_size, SIZE)


def face_problem(views: Sequence[View[SolvedFrame]]) -> FaceProblem:
    """From one view of a face, or several. The first gives the pose."""
    frame = views[0].frame
    observation = frame.observe(views)
    return FaceProblem(observation, frame.estimate(views, observation), views[0])
