"""What is done without Lineament: bicubic enlargement, and a Wiener filter told the truth."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.faces.alignment import Square, crop
from lineament.faces.registration import Reference
from lineament.networks.refiner import SIZE
from lineament.physics.convolution import squared
from lineament.pixels import resize, size_of, to_display, to_linear
from lineament.solvers.spectrum import from_axes, to_axes

PRIOR_FACES = 400


@dataclass(frozen=True, eq=False)
class FacePrior:
    """The mean face in linear light, and the variance at each frequency on each colour axis."""

    mean: Tensor
    variance: Tensor

    @classmethod
    def of(cls, faces: list[Tensor]) -> Self:
        mean = sum((to_linear(face) for face in faces), torch.zeros(())) / len(faces)
        powers = (
            squared(torch.fft.rfft2(to_axes(to_linear(f) - mean), norm="ortho")) for f in faces
        )
        return cls(mean, sum(powers, torch.zeros(())) / len(faces))


def informed_wiener(capture: Tensor, camera: LenslessCamera, prior: FacePrior | None) -> Tensor:
    """For a circular camera. With no noise it is plain division, and needs no prior."""
    transfer, size = camera.convolution.transfer, size_of(capture)
    if camera.sensor.electrons is None or prior is None:
        level = capture.mean((1, 2), keepdim=True)
        spectrum = torch.fft.rfft2(capture - level) * transfer.conj() / (squared(transfer) + 1e-16)
        light: Tensor = torch.fft.irfft2(spectrum, size) + level
    else:
        noise = capture.mean() / camera.sensor.electrons
        surprise = torch.fft.rfft2(to_axes(capture - camera.optics(prior.mean)))
        response = transfer.conj() * prior.variance / (squared(transfer) * prior.variance + noise)
        light = prior.mean + from_axes(torch.fft.irfft2(surprise * response, size))
    return to_display(light) if camera.transfer == "linear" else light


def aligned(picture: Tensor, square: Square | None) -> Tensor:
    """The face in a picture that is told where it is; None is all of it."""
    return picture if square is None else crop(picture, square, SIZE)


def registered_mean(faces: list[Tensor]) -> Tensor:
    """The mean of a burst's enlarged faces, each moved onto the first."""
    enlarged = [resize(face, (SIZE, SIZE)) for face in faces]
    whole = Square.whole((SIZE, SIZE))
    reference = Reference(enlarged[0], whole)
    moved = [crop(face, reference.match(face, whole).square, SIZE) for face in enlarged]
    return torch.stack(moved).mean(0)
