"""The power spectra of a scene and of its noise, fitted to a single capture.

At each frequency a capture's expected power is |H|² · scene + noise. The mask makes |H|² vary
from one frequency to the next while the other two change slowly, which tells them apart.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.pixels import Size

_COLOUR_AXES = torch.nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))

# log scene = level + slope · u + curve · u² + (edge, on the two axes), u = log(frequency / 0.05);
# log noise = level + tilt · frequency². These are a face's values, and how far a fit may stray.
_USUAL = np.array([0.0, -3.0, -0.1, 1.0, 0.0, 0.0])
_SPREAD = np.array([100.0, 0.15, 0.05, 0.5, 100.0, 0.5])
_LOWEST = np.array([-80.0, -5.0, -0.6, 0.0, -60.0, -12.0])
_HIGHEST = np.array([80.0, -1.5, 0.0, 4.0, 80.0, 0.0])
_SCENE, _NOISE = slice(0, 4), slice(4, 6)
_GAIN_STEPS = 64


def to_axes(pictures: Tensor) -> Tensor:
    """RGB to brightness and two colour differences, which are nearly independent in faces."""
    return _mix(pictures, _COLOUR_AXES)


def from_axes(pictures: Tensor) -> Tensor:
    return _mix(pictures, _COLOUR_AXES.T)


def _mix(pictures: Tensor, matrix: Tensor) -> Tensor:
    if pictures.shape[-3] == 1:
        return pictures
    return (matrix.to(pictures) @ pictures.flatten(-2)).reshape(pictures.shape)


def frequencies(grid: Size) -> Tensor:
    """Cycles per pixel at each point of a half spectrum."""
    return torch.hypot(torch.fft.fftfreq(grid[0])[:, None], torch.fft.rfftfreq(grid[1]))


@lru_cache(maxsize=8)
def _terms(grid: Size) -> Tensor:
    """(6, H, W//2 + 1): what each parameter multiplies."""
    frequency = frequencies(grid)
    u = (frequency.square() + 1 / max(grid) ** 2).sqrt().div(0.05).log()
    on_axis = torch.zeros_like(u)  # A picture's edges put extra power along the two axes.
    on_axis[0] = on_axis[:, 0] = 1
    one = torch.ones_like(u)
    return torch.stack([one, u, u * u, on_axis, one, frequency.square()])


@dataclass(frozen=True, eq=False)
class Spectra:
    """Power per pixel of the scene and of the noise, for each colour axis."""

    parameters: Tensor
    """(C, 6)"""
    least_ridge: float = 0.0

    def scene(self, grid: Size) -> Tensor:
        return self._power(_SCENE, grid)

    def noise(self, grid: Size) -> Tensor:
        return self._power(_NOISE, grid)

    def ridge(self, grid: Size) -> Tensor:
        return self.noise(grid) / self.scene(grid) + self.least_ridge

    def noisier(self, factor: float) -> "Spectra":
        change = torch.tensor([0, 0, 0, 0, math.log(factor), 0])
        return replace(self, parameters=self.parameters + change)

    def with_noise_above(self, floor: Tensor) -> "Spectra":
        parameters = self.parameters.clone()
        parameters[:, 4] = parameters[:, 4].maximum(floor.log())
        return replace(self, parameters=parameters)

    def _power(self, part: slice, grid: Size) -> Tensor:
        return torch.tensordot(self.parameters[:, part], _terms(grid)[part], 1).exp()


def fit_spectra(power: Tensor, gain: Tensor, grid: Size) -> Spectra:
    """Maximise Whittle's likelihood of a capture's periodogram.

    Args:
        power: (C, H, W//2 + 1), the capture's power per pixel on each colour axis.
        gain: (H, W//2 + 1), the camera's |H|².
        grid: The capture's size.
    """
    terms = _terms(grid).flatten(1)
    gain = gain.flatten().clamp_min(1e-20)
    # Frequencies of like radius and gain are pooled: a few hundred cells, at any capture size.
    ring = ((terms[1] - terms[1].min()) * 6).long() * 2 + terms[3].long()
    cell = ring * _GAIN_STEPS + (-gain.log()).clamp(0, _GAIN_STEPS - 1).long()
    cell[0] = cell.max() + 1  # The mean is no part of either spectrum; this cell is dropped.
    count = cell.bincount()[:-1].numpy()
    used = count > 0

    def pool(rows: Tensor) -> NDArray[np.float64]:
        sums = np.stack([np.bincount(cell.numpy(), row)[:-1] for row in rows.numpy()])
        return sums[:, used] / count[used]

    parameters = _score(pool(power.flatten(1)) + 1e-24, pool(gain[None]), pool(terms), count[used])
    return Spectra(torch.from_numpy(parameters).float())


def _score(
    power: NDArray[np.float64],
    gain: NDArray[np.float64],
    terms: NDArray[np.float64],
    count: NDArray[np.int64],
) -> NDArray[np.float64]:
    """Fisher scoring, for all colour axes at once."""
    # No real scene follows the model exactly, so a crowded cell counts for no more than 100.
    weight = 1 / (1 / count + 1 / 100)
    theta = np.tile(_USUAL, (len(power), 1))
    shape = gain * np.exp(_USUAL[_SCENE] @ terms[_SCENE])
    strong = shape[0] >= np.quantile(shape, 0.8)
    theta[:, 0] = np.log(np.median((power / shape)[:, strong], axis=1))
    theta[:, 4] = np.log(np.quantile(power, 0.1, axis=1))
    for _ in range(40):
        scene = gain * np.exp(theta[:, _SCENE] @ terms[_SCENE])
        noise = np.exp(theta[:, _NOISE] @ terms[_NOISE])
        total = scene + noise
        shares = np.stack([scene / total] * 4 + [noise / total] * 2, axis=1)
        slopes = shares * terms
        misfit = np.minimum(power / total - 1, 4)  # A lone spike must not drag the fit.
        gradient = (slopes @ (weight * misfit)[..., None])[..., 0] - (theta - _USUAL) / _SPREAD**2
        pinned = ((theta <= _LOWEST) & (gradient < 0)) | ((theta >= _HIGHEST) & (gradient > 0))
        stiffness = (1 / _SPREAD**2 + 1e12 * pinned)[..., None] * np.eye(6)
        information = (slopes * weight) @ slopes.transpose(0, 2, 1) + stiffness
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        largest = np.abs(step).max(axis=1, keepdims=True)
        theta = np.clip(theta + step / np.maximum(largest / 2, 1), _LOWEST, _HIGHEST)
        if largest.max() < 0.03:
            break
    return theta
