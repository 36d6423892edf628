"""What is known of a real lensless camera, apart from its optics."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.readout import Readout
from lineament.options import Solver
from lineament.pixels import Size

_LEAST_SHADING = 0.1


@dataclass(frozen=True, eq=False)
class Setup:
    """A camera file fills this in; the defaults suit a camera known by its PSF alone.

    Attributes:
        readout: Levels, colour filter and orientation.
        binning: Solve at this reduction; None chooses it from each capture.
        shading: (1, h, w), at any size: the share of light that arrives from each part of the
            upright scene.
        field: The share of the sensor's width and height from which light can come; None lets each
            capture decide.
        refocus: Rescale the PSF to each capture's distance; None does so where it clearly helps.
        refiner: Weights that were tuned for this camera.
        solver: The one that suits it, where the settings name none; None chooses for each
            capture.
        planes: (N, C, H, W): PSFs by depth, of which each capture takes the one that fits.
        room: Whether light comes from beyond the field; None lets each capture decide.
        overfills: Whether the PSF was continued beyond its edge; None tries it on each capture.
        trusted: Do not check that the PSF explains each capture.
    """

    readout: Readout = dataclasses.field(default_factory=Readout)
    binning: int | None = None
    shading: Tensor | None = None
    field: float | None = None
    refocus: bool | None = None
    refiner: Path | None = None
    solver: Solver | None = None
    planes: Tensor | None = None
    room: bool | None = None
    overfills: bool | None = None
    trusted: bool = False

    def shading_at(self, size: Size) -> Tensor:
        """Never near zero, where dividing by it would leave only noise."""
        if self.shading is None:
            return torch.ones(1, 1, 1)
        return F.interpolate(self.shading[None], size, mode="bilinear")[0].clamp_min(_LEAST_SHADING)
