"""The Wiener estimate: the best linear guess of a scene, given its spectrum and the noise's.

    x = argmin |y − A x|² + xᵀ (noise / scene) x,   on decorrelated colour axes.

For a circular, grey PSF that is one division of spectra. Otherwise conjugate gradients solve it.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lineament.cameras.convolution import Convolve
from lineament.pixels import Size, size_of, to_display
from lineament.solvers.conjugate import Operator, conjugate_gradients
from lineament.solvers.periodogram import Periodogram, gain_through, squared
from lineament.solvers.spectrum import Spectra, from_axes, to_axes

_WIDE_STEPS, _FIELD_STEPS = 40, 200
_TOLERANCE = 2e-5
"""A step must lower the cost by this share of the noise's energy to count as progress."""
_FIELD_BONUS = 1.25
"""The wider model has more freedom, so it must fit this much better to be believed."""


def wiener(
    optics: Convolve,
    capture: Tensor,
    spectra: Spectra,
    valid: Tensor | None = None,
    iterations: int | None = None,
) -> Tensor:
    """The scene's light. Where it is larger than the capture, the rest lies around its field.

    Args:
        optics: The camera's convolution.
        capture: (C, H, W).
        spectra: Of the scene and the noise.
        valid: (1, H, W): zero where a pixel is left out of the fit.
        iterations: Exactly this many steps, where the solution is iterative.
    """
    size = size_of(capture)
    if optics.circular and len(optics.psf) == 1 and valid is None:
        inverse = optics.transfer.conj() / (squared(optics.transfer) + spectra.ridge(size))
        return from_axes(_filter(to_axes(capture), inverse))

    # Light may come from beyond the field that the result shows, or the field may be all there
    # is. Assuming the wrong one ruins the picture, so the capture decides.
    problem = _Problem(optics, capture, spectra, valid, iterations)
    inverse = 1 / (squared(optics.transfer).mean(0) + spectra.ridge(optics.grid))
    scene, cost = problem.solve(optics.grid, lambda x: _filter(x, inverse), _WIDE_STEPS)
    if not optics.circular and _light_reaches_edge(capture):
        # With little noise, this system's weakest directions lie below float32's rounding.
        problem = replace(
            problem, optics=Convolve(optics.psf.double(), False), capture=capture.double()
        )
        guess = _separable_inverse(problem.optics.psf.mean(0), spectra.ridge(size))
        inside, inside_cost = problem.solve(size, guess, _FIELD_STEPS)
        if inside_cost < _FIELD_BONUS * cost:
            scene = inside.float()
    return from_axes(scene)


def estimate_noise(seen: Periodogram, spectra: Spectra) -> float:
    """The standard deviation of the noise that passes into the estimate."""
    passed = seen.gain / (seen.gain + spectra.ridge(seen.grid)).square()
    return float((spectra.noise(seen.grid) * passed).mean().sqrt())


def develop(light: Tensor, noise: float) -> Tensor:
    """Estimated light as sRGB values.

    Light cannot be negative, but its estimate can. Clipping would turn that noise into hard black
    blotches, so the curve bends towards zero over the width of the noise.
    """
    return to_display((light + (light.square() + noise**2).sqrt()) / 2)


@dataclass(frozen=True, eq=False)
class _Problem:
    optics: Convolve
    capture: Tensor
    spectra: Spectra
    valid: Tensor | None
    iterations: int | None

    def solve(self, field: Size, guess_inverse: Operator, limit: int) -> tuple[Tensor, float]:
        """The scene on colour axes, lit only within `field`, and its cost in units of the noise."""
        ridge = self.spectra.ridge(field)
        noise = self.spectra.noise(size_of(self.capture)).mean((1, 2), keepdim=True)
        weight = noise.min() / noise
        trust = weight if self.valid is None else weight * self.valid

        def forward(x: Tensor) -> Tensor:
            return to_axes(self.optics.forward(from_axes(x)))

        def adjoint(y: Tensor) -> Tensor:
            return to_axes(self.optics.adjoint(from_axes(y * trust), field))

        target = to_axes(self.capture)
        energy = float(noise.min()) * target.numel()
        x = conjugate_gradients(
            lambda x: adjoint(forward(x)) + weight * _filter(x, ridge),
            adjoint(target),
            lambda x: guess_inverse(x) / weight,
            self.iterations or limit,
            0 if self.iterations else _TOLERANCE * energy,
        )
        cost = (trust * (forward(x) - target).square()).sum() + (
            weight * x * _filter(x, ridge)
        ).sum()
        return x, float(cost) / energy


def _filter(pictures: Tensor, response: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(pictures) * response, size_of(pictures))


def _light_reaches_edge(capture: Tensor) -> bool:
    edges = capture[:, 0], capture[:, -1], capture[:, :, 0], capture[:, :, -1]
    return bool(max(float(edge.mean()) for edge in edges) > 0.2 * capture.mean())


def _separable_inverse(psf: Tensor, ridge: Tensor) -> Operator:
    """Nearly the inverse of AᵀA + ridge, for a scene no larger than the sensor.

    A broad PSF's envelope passes far more than its pattern does, along about a thousand
    directions that Fourier's basis does not single out. The envelope is close to separable, so
    the eigenvectors of its two profiles do. That takes convergence from 1,000 steps to 50.
    """
    down, across = psf.sum(1), psf.sum(0)
    (row_gain, rows, row_power), (column_gain, columns, column_power) = map(_modes, (down, across))
    half = gain_through(psf - down[:, None] * across, torch.ones_like(psf)) + ridge.to(psf)
    column = torch.arange(len(across))
    whole = half[..., torch.minimum(column, len(across) - column)]
    diagonal = row_gain[:, None] * column_gain + row_power.T @ whole @ column_power
    return lambda x: rows @ (rows.T @ x @ columns / diagonal) @ columns.T


def _modes(profile: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Eigenvalues and eigenvectors of TᵀT for cropped convolution, and each vector's spectrum."""
    length = len(profile)
    index = torch.arange(length)[:, None] - torch.arange(length) + length // 2
    toeplitz = profile[index % length] * ((index >= 0) & (index < length))
    values, vectors = torch.linalg.eigh(toeplitz.T @ toeplitz)
    power = squared(torch.fft.fft(vectors, dim=0, norm="ortho"))
    return values.clamp_min(0), vectors, power
