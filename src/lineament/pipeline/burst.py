"""Many frames of one face, gathered one at a time and fused into one measurement."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.faces.alignment import Square, between, cut_out, inverse
from lineament.faces.registration import Match, Reference, agreement, is_plausible
from lineament.methods.face import MeasuredFace
from lineament.pixels import resize, size_of, to_grey, warp
from lineament.solvers.frames import Registered, fuse_frames
from lineament.solvers.jpeg import BLOCK, find_quality, steps_at
from lineament.solvers.measurement import Measurement
from lineament.solvers.reconstruction import Reconstruction

MAX_FRAMES = 256
_OVERSAMPLED_BELOW = 160
"""A face of more pixels than this gains nothing from a finer grid, or from JPEG's steps."""


@dataclass(frozen=True, eq=False)
class _View:
    """What is kept of one frame: the pixels around the face, or a whole lensless solution."""

    index: int
    pixels: Tensor
    square: Square
    match: Match
    lensless: Reconstruction | None


class Burst:
    """One face. The frame that it starts from gives the result its pose."""

    def __init__(self, index: int, measurement: Measurement, square: Square) -> None:
        self._single = MeasuredFace.of(measurement, square)
        self._reference = Reference(measurement.picture, square)
        self._noise = measurement.noise(
            square.moved(scale=0.7).window(size_of(measurement.picture))
        )
        self._latest = square
        self._views = [self._view(index, measurement, self._reference.same(square))]

    def add(
        self,
        index: int,
        measurement: Measurement,
        guesses: Callable[[Square], list[Square]],
        hint: Square | None = None,
    ) -> None:
        """Look for the face at `hint` or where it last was, and failing that at `guesses`."""
        start = hint or self._latest
        match = self._reference.match(measurement.picture, start)
        if not is_plausible(match):
            others = [self._reference.match(measurement.picture, guess) for guess in guesses(start)]
            match = min([match, *others], key=lambda one: one.misfit)
        if not is_plausible(match):
            return
        self._latest = match.square
        view = self._view(index, measurement, match)
        # A repeated frame is no second look, and would pass its noise off as signal.
        if not any(_repeats(view, other) for other in self._views):
            self._views.append(view)

    def fuse(self) -> tuple[MeasuredFace, list[int]]:
        """The face from every frame that fits, and those frames' numbers."""
        first, *others = self._views
        fits = self._reference.fitting([view.match for view in others], self._noise)
        views = [first, *(view for view, fit in zip(others, fits, strict=True) if fit)]
        used = sorted(view.index for view in views)
        if len(views) == 1:
            return self._single, used
        return (_fuse_lensless if first.lensless else _fuse_ordinary)(views), used

    def _view(self, index: int, measurement: Measurement, match: Match) -> _View:
        if isinstance(measurement, Reconstruction):
            return _View(index, measurement.picture, match.square, match, measurement)
        pixels, square = cut_out(measurement.picture, match.square, margin=4, block=BLOCK)
        channels = len(self._single.picture)
        pixels = to_grey(pixels) if channels == 1 else pixels.expand(channels, -1, -1)
        return _View(index, pixels.clone(), square, match, None)


def _repeats(a: _View, b: _View) -> bool:
    middles = [
        view.pixels[:, *view.square.moved(scale=0.5).window(size_of(view.pixels))]
        for view in (a, b)
    ]
    return a.match.misfit < 1e-3 or torch.equal(*middles)


def _weight(view: _View, square: Square, size: tuple[int, int]) -> Tensor:
    """The frame's agreement with the first, on a grid where the face lies at `frame`."""
    weight = agreement(view.match)
    return warp(weight, inverse(square.matrix(weight.shape[-1])), size).clamp(0, 1)


def _fuse_ordinary(views: list[_View]) -> MeasuredFace:
    first = views[0]
    factor = 2 if first.square.side < _OVERSAMPLED_BELOW else 1
    target = first.square.rescaled(factor)
    frames = []
    for view in views:
        quality = find_quality(view.pixels) if factor > 1 else None
        frames.append(
            Registered(
                view.pixels * view.match.gain + view.match.offset,
                between(view.square, target),
                _weight(view, view.square, size_of(view.pixels)),
                steps_at(quality) * view.match.gain if quality else None,
            )
        )
    height, width = size_of(first.pixels)
    fused = fuse_frames(frames, resize(first.pixels, (factor * height, factor * width)))
    return MeasuredFace(fused, target, oversampling=factor)


def _fuse_lensless(views: list[_View]) -> MeasuredFace:
    """Convolution commutes with motion, so each frame is solved as if it were the mean."""
    first, size = views[0], size_of(views[0].pixels)
    middle = first.square.moved(scale=0.6).window(size)
    lights, weights = list[Tensor](), list[Tensor]()
    for view in views:
        assert view.lensless
        light, noise = view.lensless.pooled_light(len(views))
        light = warp(light, between(first.square, view.square), size).expand_as(first.pixels)
        lights.append(
            light * (lights[0][:, *middle].mean() / light[:, *middle].mean()) if lights else light
        )
        weights.append(_weight(view, first.square, size))
    mean = (torch.stack(lights) * torch.stack(weights)).sum(0) / torch.stack(weights).sum(0)
    assert first.lensless
    picture = first.lensless.to_picture(mean, noise)
    return MeasuredFace(picture, first.square, lensless=True, lift=first.lensless.lift)
