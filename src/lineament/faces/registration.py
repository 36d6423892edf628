"""Registering other frames of a face to one of them, and telling which of them fit."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lineament.faces.alignment import Square, crop, inverse
from lineament.pixels import Size, blur, to_grey, warp

_STEPS = 12
_SETTLED = 2e-4
"""A step this small, as a share of the face's square, ends the search."""
_JUDGED_RESOLUTION = 40
"""Frames are compared at no more than this many pixels across: finer detail is mostly noise."""
_WORST_MISFIT = 0.5
_INTERPOLATION_ERROR = 0.05
_OUTLIER, _SLACK = 1.9, 0.04
_AS_SHARP, _AS_CLEAN, _LEAST_WORTH = 0.93, 1.15, 0.05
"""Frames differ by so much by chance."""
_APART, _LEAST_APART = 1.5, 0.12
"""The gap between two groups of frames: in units of their noise, and of the face's contrast."""


@dataclass(frozen=True, eq=False)
class Match:
    """How a frame's face lies against the reference. Misfits are shares of the face's contrast."""

    square: Square
    gain: float
    offset: float
    """The reference is about `gain` times this frame, plus `offset`."""
    misfit: float
    worst_part: float
    """The misfit of the eye or mouth that differs most."""
    difference: Tensor
    """(1, n, n), over the whole square."""
    sharpness: float
    """Its fine detail over the reference's. The difference leaves that out."""


class Reference:
    """Inverse-compositional Gauss-Newton on shift, scale and turn, weighted to the face."""

    def __init__(self, picture: Tensor, square: Square) -> None:
        self.size = size = round(min(max(2 * square.side, 48), 128))
        axis = (np.arange(size) + 0.5) / size - 0.5
        x, y = np.meshgrid(axis, axis)
        self._oval = np.clip((1 - np.hypot(x / 0.33, (y - 0.05) / 0.4)) / 0.25, 0, 1).ravel()
        pixel = size / min(square.side, size)
        self._judged_blur = 0.5 * size / min(square.side, _JUDGED_RESOLUTION)
        self._judged = self._view(picture, square, self._judged_blur)
        self._levels = []
        for sigma in (size / 24, max(0.35 * pixel, 0.8)):
            view = self._view(picture, square, sigma)
            down, across = (slope * size for slope in np.gradient(view.reshape(size, size)))
            motions = [across, down, x * across + y * down, x * down - y * across]
            basis = np.stack([*(m.ravel() for m in motions), view, np.ones_like(view)], axis=1)
            self._levels.append((sigma, np.linalg.pinv(basis * self._oval[:, None]) * self._oval))

    def match(self, picture: Tensor, guess: Square) -> Match:
        square = guess
        for sigma, solver in self._levels:
            for _ in range(_STEPS):
                *motion, gain, _ = solver @ self._view(picture, square, sigma)
                x, y, grow, turn = np.clip(np.array(motion) / max(gain, 0.2), -0.06, 0.06).tolist()
                square = square.moved(-complex(x, y), 1 - grow, -turn)
                if max(abs(x), abs(y), abs(grow) / 3, abs(turn) / 3) < _SETTLED:
                    break
        return self._compare(self._view(picture, square, self._judged_blur), square)

    def fitting(self, matches: list[Match], noise: float) -> list[bool]:
        """Which frames differ from the reference by no more than noise does.

        The best frames show how much that is, unless all have moved; so the picture's own `noise`
        caps it. A turned head or another person raises the whole misfit; a blink, one part's.
        """
        misfits = np.array([(match.misfit, match.worst_part) for match in matches]).reshape(-1, 2)
        most = (_INTERPOLATION_ERROR + 0.6 * noise / self._moments(self._judged)[1]) * np.array(
            [1, 2]
        )
        usual = np.minimum(np.quantile(misfits, 0.3, axis=0), most) if matches else most
        kept = np.flatnonzero((misfits < _OUTLIER * usual + _SLACK).all(1))
        while not (alike := self._on_its_side([matches[n] for n in kept])).all():
            kept = kept[alike]
        return [n in kept for n in range(len(matches))]

    def _on_its_side(self, matches: list[Match]) -> NDArray[np.bool_]:
        """Where the frames fall into two groups, those in the reference's.

        Noise may hide someone else in each frame, but is new in every one, and a person is not.
        """
        if len(matches) < 2:
            return np.ones(len(matches), bool)
        faces = np.stack([0 * self._oval, *(m.difference.numpy().ravel() for m in matches)])
        faces = (faces - faces.mean(0)) * np.sqrt(self._oval / self._oval.sum())
        powers, directions = np.linalg.eigh(faces @ faces.T)
        places = directions[:, -1] * np.sqrt(powers[-1])
        gaps, noise = np.diff(np.sort(places)), np.sqrt(np.median(powers[1:-1]).clip(0))
        if gaps.max() < max(_APART * noise, _LEAST_APART):
            return np.ones(len(matches), bool)
        is_below = places <= np.sort(places)[gaps.argmax()]
        return np.equal(is_below[1:], is_below[0])

    def _view(self, picture: Tensor, square: Square, sigma: float) -> NDArray[np.float64]:
        return blur(to_grey(crop(picture, square, self.size)), sigma).numpy().ravel().astype(float)

    def _compare(self, view: NDArray[np.float64], square: Square) -> Match:
        (mean, contrast), (own_mean, own_contrast) = (
            self._moments(self._judged),
            self._moments(view),
        )
        gain = min(max(contrast / own_contrast, 0.5), 2)
        offset = mean - gain * own_mean
        difference = (gain * view + offset - self._judged) / contrast
        both = torch.from_numpy(self._judged / contrast + difference / 2).view(1, self.size, -1)
        fine = (both - blur(both.float(), 2 * self._judged_blur)).numpy().ravel()
        more = np.clip((fine * self._oval) @ difference / (fine**2 @ self._oval + 1e-12), -1, 1)
        difference -= more * fine
        misfit = float(np.sqrt(np.average(difference**2, weights=self._oval)))
        picture = torch.from_numpy(difference).float().reshape(1, self.size, self.size)
        features = picture[
            :, round(0.38 * self.size) : round(0.82 * self.size), self.size // 4 : -self.size // 4
        ]
        worst = F.avg_pool2d(features.square(), self.size // 9, 2).max().sqrt()
        return Match(square, gain, offset, misfit, float(worst), picture, (2 + more) / (2 - more))

    def _moments(self, view: NDArray[np.float64]) -> tuple[float, float]:
        mean = float(np.average(view, weights=self._oval))
        return mean, float(np.sqrt(np.average((view - mean) ** 2, weights=self._oval))) + 1e-6


def is_plausible(match: Match) -> bool:
    return match.misfit < _WORST_MISFIT


def worths(matches: list[Match]) -> list[float]:
    """Of the reference and then of each of these: less for a frame that is blurred or coded."""
    sharpness = np.array([1, *(match.sharpness for match in matches)])
    misfits = np.array([0, *(match.misfit for match in matches)]) + 1e-6
    sharp = (sharpness / (_AS_SHARP * np.quantile(sharpness, 0.75))).clip(0, 1)
    clean = (_AS_CLEAN * np.quantile(misfits[1:], 0.25) / misfits).clip(0, 1)
    return [max(float(worth), _LEAST_WORTH) for worth in sharp**8 * clean**4]


def weights_on(match: Match, square: Square, size: Size) -> Tensor:
    """Near 1 where the frame shows what the reference does, on a grid with the face in `square`."""
    local = blur(match.difference.square(), len(match.difference[0]) / 40)
    weights = 1 / (1 + (local / (2.5 * match.misfit + _SLACK) ** 2) ** 2)
    return warp(weights, inverse(square.matrix(weights.shape[-1])), size).clamp(0, 1)
