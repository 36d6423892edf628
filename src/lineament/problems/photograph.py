"""An ordinary picture, whose camera is estimated for each face."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.distant import DistantCamera
from lineament.faces.alignment import Square, between, cut_out
from lineament.faces.placing import Patch
from lineament.physics import Jpeg, Sensor, Warp
from lineament.physics.smears import Smear
from lineament.pixels import Size, Window, blur, relight, resize, size_of, to_grey
from lineament.problems.examination import Findings, examine, exposure_gain
from lineament.problems.hiding import is_hidden
from lineament.problems.observation import Observation
from lineament.problems.replay import PixelReplay, SpectralReplay
from lineament.problems.solved import Estimate, SolvedFrame, View
from lineament.solvers.deblurring import deblur
from lineament.solvers.fusion import fuse_frames
from lineament.solvers.jpeg import BLOCK, find_quality, steps_at
from lineament.solvers.passband import Passband

_NOISE_FLOOR = 2 / 255
_GLANCE, _FAINTEST_EDGE = 96, 0.04
_BLURS = (0.4, 0.6, 0.9, 1.4)
_OVERSAMPLED_BELOW = 160
"""A face of more pixels than this gains nothing from a finer grid, or from JPEG's steps."""
_JPEG_SAMPLE = 96
"""Pixels across the middle of a face that tell JPEG's quality."""


@dataclass(frozen=True, eq=False)
class Photograph(SolvedFrame):
    """With no smear, the picture is its own linear solution."""

    recorded: Tensor
    """As the camera stored it. JPEG's blocks, if it has any, start at its corner."""
    smear: Smear | None = None
    passband: Passband | None = None
    corner: complex = 0
    """Where its first pixel lies in the input."""
    is_open: bool = False
    """Each face is to be examined, and exposed if it is dark."""
    found: Findings = field(default_factory=Findings)

    @classmethod
    def of(cls, recorded: Tensor, smear: Smear | None = None) -> Self:
        picture, passband = deblur(recorded, smear.kernel()) if smear else (recorded, None)
        return cls(picture, recorded, smear, passband)

    @property
    def input_size(self) -> Size:
        return size_of(self.picture)

    @property
    def doubt(self) -> str | None:
        if min(self.input_size) < _GLANCE:
            return None
        small = resize(to_grey(self.picture), (_GLANCE, _GLANCE))
        edges = (small - blur(small, 1))[:, 3:-3, 3:-3].abs().max()
        if edges > _FAINTEST_EDGE * small.max():
            return None
        return "it has no edges, so if a lensless camera took it, give that camera's PSF"

    @property
    def findings(self) -> Findings:
        return replace(self.found, smear=self.smear)

    def widened(self) -> Self:
        """As it was before a recorder dropped every other column."""
        height, width = self.input_size
        wide = self.of(resize(self.recorded, (height, 2 * width)))
        return replace(wide, is_open=self.is_open, found=Findings(half_width=True))

    def if_hidden(self, square: Square) -> Self | None:
        if not is_hidden(self.recorded, square):
            return None
        found = replace(self.found, hidden=True)
        return replace(self.of(self.recorded), corner=self.corner, found=found)

    def exposure(self, square: Square) -> float:
        return exposure_gain(self.picture, square) if self.is_open else 1.0

    def exposed(self, gain: float) -> Self:
        lit = self.of(relight(self.recorded, gain).clamp(0, 1), self.smear)
        found = replace(self.found, gain=gain)
        return replace(lit, corner=self.corner, is_open=self.is_open, found=found)

    def examined(self, square: Square) -> tuple[Self, Square]:
        if self.smear or not self.is_open:
            return self, square
        recorded, within, found = examine(self.recorded, square, self.found)
        if found == self.found:
            return self, square
        corner = self.corner + square.rescaled(1 / found.zoom).centre - within.centre
        return replace(self.of(recorded, found.smear), corner=corner, found=found), within

    def around(self, square: Square, margin: float) -> tuple[Self, Square]:
        picture, within = cut_out(self.picture, square, margin, BLOCK)
        picture = recorded = picture.clone()  # A view would keep the whole frame alive.
        if self.smear:
            recorded = cut_out(self.recorded, square, margin, BLOCK)[0].clone()
        corner = self.corner + square.centre - within.centre
        return replace(
            self, picture=picture, recorded=recorded, passband=None, corner=corner
        ), within

    def noise(self, window: Window) -> float:
        return _white_noise(self.picture[:, *window])

    def observe(self, views: Sequence[View[Self]]) -> Observation:
        """The pixels around the face, padded to one size in whole blocks."""
        parts = [view.frame.around(view.square, margin=4) for view in views]
        lengths = zip(*(size_of(part.picture) for part, _ in parts), strict=True)
        height, width = (most + -most % BLOCK for most in map(max, lengths))
        first, square = parts[0]
        camera = DistantCamera(
            (height, width),
            sensor=Sensor(read_noise=_white_noise(first.recorded)),
            jpeg=find_quality(_middle(first.recorded, square)),
            smear=self.smear,
        )

        def fitted(pixels: Tensor, view: View[Self]) -> Tensor:
            pixels = to_grey(pixels) if len(self.picture) == 1 else pixels.expand(3, -1, -1)
            if view.match:
                pixels = pixels * view.match.gain + view.match.offset
            return _padded(pixels, camera.size, "replicate")

        frames, valid, scenes = [], [], []
        for view, (part, square) in zip(views, parts, strict=True):
            scenes.append(fitted(part.picture, view))
            frames.append(camera.light(fitted(part.recorded, view)) if self.smear else scenes[-1])
            weights = torch.ones_like(part.picture[:1]) * view.weights(square, part.input_size)
            valid.append(_padded(weights, camera.size, "constant"))
        return Observation(
            torch.stack(frames),
            torch.stack(valid),
            camera,
            [square for _, square in parts],
            scenes,
            [view.number for view in views],
            [part.corner for part, _ in parts],
        )

    def estimate(self, views: Sequence[View[Self]], observation: Observation) -> Estimate:
        square, deconvolved = views[0].square, 0.5 if self.smear else 0.0
        picture, side, jpeg = (
            self.picture,
            square.side,
            cast(DistantCamera, observation.camera).jpeg,
        )
        if views[1:]:
            picture, square = self._fused(views, observation)
        elif self.passband:
            return Estimate(
                picture, square, side, deconvolved, SpectralReplay(self.passband, square)
            )
        replay = PixelReplay(picture, square, side, None if views[1:] else jpeg)
        return Estimate(picture, square, side, deconvolved, replay)

    def _fused(self, views: Sequence[View[Self]], seen: Observation) -> tuple[Tensor, Square]:
        factor = 2 if views[0].square.side < _OVERSAMPLED_BELOW else 1
        target, size = seen.squares[0].rescaled(factor), size_of(seen.frames)
        start = resize(seen.scenes[0], (factor * size[0], factor * size[1]))
        matrices = np.stack([between(square, target) for square in seen.squares])
        sampling = Warp(torch.from_numpy(matrices).float(), size_of(start), size, "bilinear")
        steps = torch.full((len(views), BLOCK**2), 1 / 255)
        qualities = [find_quality(_middle(v.frame.picture, v.square)) for v in views if factor > 1]
        for own, view, quality in zip(steps, views, qualities, strict=False):
            if quality:
                own[:] = steps_at(quality) * (view.match.gain if view.match else 1)
        frames, known = torch.stack(seen.scenes), steps if any(qualities) else None
        return fuse_frames(sampling, frames, seen.valid, start, known), target

    def residual(self, patch: Patch, observation: Observation) -> float:
        camera = cast(DistantCamera, observation.camera)
        seen, face = to_grey(self.recorded[:, *patch.window]), to_grey(patch.pixels)
        if self.smear:
            lens = DistantCamera(size_of(face), sensor=Sensor(), smear=self.smear)
            face = lens.capture(face, np.random.default_rng(0))
        # The lens's own blur is unknown, so the one that fits best stands in for it.
        errors = [
            ((guess - seen).square() * patch.weight).sum() / patch.weight.sum().clamp_min(1e-6)
            for guess in (face, *(blur(face, sigma) for sigma in _BLURS))
        ]
        noise = max(camera.sensor.read_noise, _NOISE_FLOOR * self.found.gain ** (1 / 2.4))
        if camera.jpeg:
            # Off its own blocks, JPEG changes about as much a second time as it did the first.
            square = observation.squares[0].rescaled(1, self.corner - observation.corners[0])
            moved = to_grey(_middle(self.recorded, square))[:, BLOCK // 2 :, BLOCK // 2 :]
            noise = math.hypot(noise, float((Jpeg(camera.jpeg)(moved) - moved).std()))
        return float(torch.stack(errors).min().sqrt()) / noise


def _white_noise(pixels: Tensor) -> float:
    """Immerkær's second-difference filter, with a median so that edges do not count."""
    if min(size_of(pixels)) < 3:
        return _NOISE_FLOOR
    bends = to_grey(pixels).diff(2, dim=1).diff(2, dim=2)
    return max(float(bends.abs().median()) / 6 / 0.6745, _NOISE_FLOOR)


def _middle(picture: Tensor, square: Square) -> Tensor:
    """Whole blocks from the middle of a face."""
    return cut_out(picture, Square(square.centre, min(square.side, _JPEG_SAMPLE)), 0, BLOCK)[0]


def _padded(pixels: Tensor, size: Size, mode: str) -> Tensor:
    return F.pad(pixels, (0, size[1] - pixels.shape[2], 0, size[0] - pixels.shape[1]), mode)
