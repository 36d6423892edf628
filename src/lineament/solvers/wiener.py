"""The Wiener estimate: the best linear guess of a scene, given its spectrum and the noise's.

    x = argmin |y − A x|² + xᵀ (noise / scene) x,   on decorrelated colour axes.

For a circular, grey PSF that is one division of spectra. Otherwise conjugate gradients solve it.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.physics import Convolve
from lineament.physics.conjugate import LinearMap, conjugate_gradients
from lineament.physics.convolution import filtered, squared
from lineament.pixels import Size, Window, size_of, to_display
from lineament.solvers.periodogram import Periodogram, gain_through
from lineament.solvers.spectrum import Spectra, from_axes, to_axes

_WIDE_STEPS, _FIELD_STEPS = 40, 200
_WIDE_TOLERANCE, _FIELD_TOLERANCE = 1e-3, 2e-5
"""A step must lower the cost by this share of the noise's energy to count as progress."""
_ROUGH_STEPS, _ROUGH_TOLERANCE = 30, 0.1
_EXPLAINED = 0.97
"""A cost under this leaves nothing but noise unexplained."""
_FIELD_BONUS = 1.25
"""The wider model has more freedom, so it must fit this much better to be believed."""


def wiener(
    optics: Convolve,
    capture: Tensor,
    spectra: Spectra,
    valid: Tensor | None = None,
    iterations: int | None = None,
    field: float | None = None,
    rough: bool = False,
) -> tuple[Tensor, float]:
    """The scene's light, and its cost in units of the noise: about 1 if the model holds.

    Where the scene is larger than the capture, the rest lies around its field.

    Args:
        optics: The camera's convolution.
        capture: (C, H, W).
        spectra: Of the scene and the noise.
        valid: Zero where a pixel is left out of the fit.
        iterations: Exactly this many steps, where the solution is iterative.
        field: The share of the sensor's field from which light can come, if that is known.
        rough: It only starts another solver: a few steps, and the first model that fits, will do.
    """
    size = size_of(capture)
    if optics.circular and len(optics.psf) == 1 and valid is None:
        inverse = optics.transfer.conj() / (squared(optics.transfer) + spectra.ridge(size))
        return from_axes(filtered(to_axes(capture), inverse)), 1.0

    # Light may come from beyond the field that the result shows, or the field may be all there
    # is. Assuming the wrong one ruins the picture, so unless the camera says, the capture decides.
    problem = _Problem(optics, capture, spectra, valid, iterations, rough)
    if field is not None and not optics.circular:
        scene, cost = problem.within(centred(size, field))
        return from_axes(scene), cost
    scene, cost = capture, math.inf
    if not optics.circular and light_reaches_edge(capture):
        scene, cost = problem.within(centred(size, 1))
    if not (rough and cost < _EXPLAINED):
        wide, wide_cost = problem.everywhere()
        if not cost < _FIELD_BONUS * wide_cost:
            scene, cost = wide, wide_cost
    return from_axes(scene), cost


def centred(size: Size, share: float) -> Window:
    """The middle of a picture: this share of its width and of its height."""
    top, left = (min(round(length * (1 - share) / 2), length // 2 - 1) for length in size)
    return slice(top, size[0] - top), slice(left, size[1] - left)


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
    rough: bool

    def everywhere(self) -> tuple[Tensor, float]:
        """As `solve`, with light from anywhere on the grid."""
        grid = self.optics.grid
        inverse = 1 / (squared(self.optics.transfer).mean(0) + self.spectra.ridge(grid))
        window = slice(0, grid[0]), slice(0, grid[1])
        return self.solve(window, lambda x: filtered(x, inverse), _WIDE_STEPS, _WIDE_TOLERANCE)

    def within(self, window: Window) -> tuple[Tensor, float]:
        """As `solve`, for a part of the sensor's field; the scene comes at the sensor's size."""
        # With little noise, this system's weakest directions lie below float32's rounding.
        optics = self.optics if self.rough else self.optics.with_psf(self.optics.psf.double())
        exact = replace(self, optics=optics, capture=self.capture.to(optics.psf.dtype))
        scene = torch.zeros_like(self.capture)
        guess = _separable_inverse(optics, window, self.spectra.ridge(size_of(scene[:, *window])))
        scene[:, *window], cost = exact.solve(window, guess, _FIELD_STEPS, _FIELD_TOLERANCE)
        return scene, cost

    def solve(
        self, window: Window, guess_inverse: LinearMap, limit: int, tolerance: float
    ) -> tuple[Tensor, float]:
        """The scene on colour axes, lit only within `window`, and its cost in units of noise."""
        rows, columns = window
        if self.rough:
            limit, tolerance = _ROUGH_STEPS, _ROUGH_TOLERANCE
        ridge = self.spectra.ridge((rows.stop - rows.start, columns.stop - columns.start))
        noise = self.spectra.noise(size_of(self.capture)).mean((1, 2), keepdim=True)
        weight = noise.min() / noise
        valid = 1 if self.valid is None else self.valid
        optics, (height, width) = self.optics.surrounded, self.optics.grid
        margins = columns.start, width - columns.stop, rows.start, height - rows.stop

        def forward(x: Tensor) -> Tensor:
            return to_axes(optics(F.pad(from_axes(x), margins)) * valid)

        def adjoint(y: Tensor) -> Tensor:
            return to_axes(optics.adjoint(from_axes(y * weight) * valid)[:, *window])

        target = to_axes(self.capture * valid)
        energy = float(noise.min()) * target.numel()
        x = conjugate_gradients(
            lambda x: adjoint(forward(x)) + weight * filtered(x, ridge),
            adjoint(target),
            self.iterations or limit,
            lambda x: guess_inverse(x) / weight,
            0 if self.iterations else tolerance * energy,
        )
        cost = (weight * (forward(x) - target).square()).sum() + (
            weight * x * filtered(x, ridge)
        ).sum()
        return x, float(cost) / energy


def light_reaches_edge(capture: Tensor) -> bool:
    edges = capture[:, 0], capture[:, -1], capture[:, :, 0], capture[:, :, -1]
    return bool(max(float(edge.mean()) for edge in edges) > 0.2 * capture.mean())


def _separable_inverse(optics: Convolve, window: Window, ridge: Tensor) -> LinearMap:
    """Nearly the inverse of AᵀA + ridge, for a scene no larger than the sensor.

    A broad PSF's envelope passes far more than its pattern does, along about a thousand
    directions that Fourier's basis does not single out. The envelope is close to separable, so
    the eigenvectors of its two profiles do. That takes convergence from 1,000 steps to 50.
    """
    psf, size = (
        optics.psf.mean(0),
        (window[0].stop - window[0].start, window[1].stop - window[1].start),
    )
    down, across = psf.sum(1), psf.sum(0)
    row_gain, rows, row_power = _modes(down, optics.size[0], window[0])
    column_gain, columns, column_power = _modes(across, optics.size[1], window[1])
    half = gain_through(psf - down[:, None] * across, torch.ones(size)) + ridge.to(psf)
    column = torch.arange(size[1])
    whole = half[..., torch.minimum(column, size[1] - column)]
    diagonal = row_gain[:, None] * column_gain + row_power.T @ whole @ column_power
    rows, columns, diagonal = rows.float(), columns.float(), diagonal.float()
    return lambda x: (rows @ (rows.T @ x.float() @ columns / diagonal) @ columns.T).to(x)


def _modes(profile: Tensor, sensor: int, scene: slice) -> tuple[Tensor, Tensor, Tensor]:
    """Eigenvalues and eigenvectors of TᵀT for cropped convolution, and each vector's spectrum."""
    length = len(profile)
    index = torch.arange(sensor)[:, None] - torch.arange(scene.start, scene.stop) + length // 2
    toeplitz = profile[index % length] * ((index >= 0) & (index < length))
    values, vectors = torch.linalg.eigh(toeplitz.T @ toeplitz)
    return values.clamp_min(0), vectors, squared(torch.fft.fft(vectors, dim=0, norm="ortho"))
