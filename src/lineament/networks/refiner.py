"""The refiner: from a measured face to the best guess of the true one, for both cameras."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.layers import (
    Attention,
    Enlarge,
    Residual,
    conv,
    fold_pixels,
    silent,
    unfold_pixels,
)
from lineament.physics.convolution import squared
from lineament.pixels import to_grey

SIZE = 256
_BANDS = 32
_CONDITION = 128
NUDGE = (192, 16, 16)


def camera_hints(deconvolved: float, side: float) -> Tensor:
    """All that it is told: how far a solver made the input, and the pixels across the face."""
    return torch.tensor([float(deconvolved), min(side, SIZE) / 64]).log1p() * 2 - 1


@cache
def _rings(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """A window over the face, each frequency's band, and each band's count of frequencies."""
    window = torch.hann_window(SIZE, periodic=False)
    radius = torch.hypot(torch.fft.fftfreq(SIZE)[:, None], torch.fft.rfftfreq(SIZE)) * SIZE
    band = torch.bucketize(radius.flatten(), _band_edges()[1:-1])
    return (window[:, None] * window).to(device), band.to(device), band.bincount().to(device)


def _band_edges() -> Tensor:
    """The borders of `band_power`'s bands, in cycles per face; they widen with frequency."""
    steps = torch.linspace(0, 1, _BANDS + 1)
    return SIZE / 2 * (0.25 * steps + 0.75 * steps**2)


def band_power(faces: Tensor) -> Tensor:
    """(..., 256, 256) to (..., 32): the mean power in each ring of frequencies."""
    # The compiler has no complex numbers. Its decorator would add a second to every start.
    return (torch.compiler.disable(_band_power) if torch.compiler.is_compiling() else _band_power)(
        faces
    )


def _band_power(faces: Tensor) -> Tensor:
    window, band, counts = _rings(faces.device)
    centred = faces - faces.mean((-2, -1), keepdim=True)
    spectrum = torch.fft.rfft2(centred * window, norm="ortho").flatten(-2)
    power = squared(spectrum)
    sums = power.new_zeros(*power.shape[:-1], _BANDS).index_add_(-1, band, power)
    return sums / counts


def _stages(*depths: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.ModuleList(Residual(width, _CONDITION, width > 64) for _ in range(depth))
        for width, depth in zip((64, 128, 192), depths, strict=True)
    )


class Refiner(nn.Module):
    """A U-Net at a quarter of the face's resolution, with attention at its two coarsest levels.

    It is told neither noise nor blur. It reads them from the input's own spectrum, and also
    reports the resolution that it finds there.
    """

    ADDED = ("deeper_down", "deeper_up")
    """What `grow` adds."""

    def __init__(self) -> None:
        super().__init__()
        self.condition = nn.Sequential(
            nn.Linear(2 * _BANDS + 2, _CONDITION),
            nn.SiLU(),
            nn.Linear(_CONDITION, _CONDITION),
            nn.SiLU(),
        )
        self.stem = conv(48, 64)
        self.position = nn.Parameter(torch.zeros(1, 128, 32, 32))
        self.down = _stages(1, 1, 2)
        self.shrink = nn.ModuleList(
            [conv(64, 128, 2, 2), conv(128, 192, 2, 2), conv(192, 256, 2, 2)]
        )
        self.middle = nn.Sequential(Attention(256, 8), Attention(256, 8))
        self.enlarge = nn.ModuleList([Enlarge(128, 64), Enlarge(192, 128), Enlarge(256, 192)])
        self.compare = Attention(192, 16)
        self.up = _stages(1, 2, 2)
        self.head = silent(conv(64, 48))
        self.strength = silent(nn.Linear(_CONDITION, 1))
        self.resolution_head = nn.Sequential(
            nn.Linear(_CONDITION + 256, 128), nn.SiLU(), nn.Linear(128, 1)
        )
        self.deeper_down, self.deeper_up = _stages(0, 0, 0), _stages(0, 0, 0)

    def grow(self) -> None:
        """Add blocks that do nothing until they are trained, and cost two thirds more time."""
        if not list(self.deeper_up.parameters()):
            self.deeper_down, self.deeper_up = _stages(1, 1, 0), _stages(2, 2, 0)

    def forward(
        self, measured: Tensor, hints: Tensor, nudge: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The refined faces, and the pixels across each face that the measurement supports.

        Args:
            measured: (N, 3, 256, 256), float32.
            hints: (N, 2), from `camera_hints`.
            nudge: (N, *NUDGE): added to its idea of the face, in units of that idea's spread.
        """
        dtype = self.stem.weight.dtype
        planes = torch.cat([to_grey(measured), measured[:, :1] - measured[:, 2:]], dim=1)
        spectrum = (band_power(planes).flatten(1) + 1e-8).log() / 4 + 2
        condition = self.condition(torch.cat([spectrum, hints], dim=1).to(dtype))

        x = self.stem(fold_pixels((measured * 4 - 2).to(dtype), 4))
        skips = []
        for level in range(3):
            for block in (*self.down[level].children(), *self.deeper_down[level].children()):
                x = block(x, condition)
            skips.append(x)
            x = self.shrink[level](x)
            if level == 0:
                x = x + self.position.to(x.dtype)
        x = self.middle(x)
        summary = torch.cat([condition, F.layer_norm(x.mean((2, 3)), (256,)).detach()], dim=1)
        for level in (2, 1, 0):
            x = self.enlarge[level](x) + skips[level]
            if level == 2:
                x = self.compare(x)
                if nudge is not None:
                    x = x + nudge.to(x.dtype) * x.std((2, 3), keepdim=True)
            for block in (*self.up[level].children(), *self.deeper_up[level].children()):
                x = block(x, condition)

        strength = 0.1 * self.strength(condition).float().sigmoid()[..., None, None]
        refined = measured + strength * unfold_pixels(self.head(x), 4).float()
        return refined, 48 * self.resolution_head(summary).float()[:, 0].exp()
