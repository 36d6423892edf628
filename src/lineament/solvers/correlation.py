"""Correlation with the PSF: Eq. 3 of the coded aperture paper."""

from torch import Tensor

from lineament.cameras.convolution import Convolve


def correlation(optics: Convolve, capture: Tensor) -> Tensor:
    """Aᵀy, stretched to 0…1 per channel, since a half-open mask leaves it almost flat."""
    # Its mean is thousands of times its range, and would use up float32's digits.
    level = capture.mean((1, 2), keepdim=True) if optics.circular else 0
    scene = optics.adjoint(capture - level)
    low, high = scene.amin((1, 2), keepdim=True), scene.amax((1, 2), keepdim=True)
    return (scene - low) / (high - low).clamp_min(1e-30)
