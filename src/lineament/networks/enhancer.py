"""The coded aperture paper's image enhancement network: a U-Net for one mask (its Section II-C)."""

import hashlib
import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.layers import Enlarge, conv, fold_pixels, silent, unfold_pixels
from lineament.physics import Convolve
from lineament.pixels import size_of

_WIDTHS = (48, 96, 128, 160)
_FOLD = 4
_STRIDE = _FOLD << len(_WIDTHS) - 1


def mask_name(optics: Convolve) -> str:
    """The same for one mask at any scale of brightness, whichever kind of file held it."""
    psf = optics.psf.mean(0)
    levels = (psf / psf.max() * 254.9).round().to(torch.uint8).numpy()
    shape = f"{levels.shape}{optics.size}{optics.circular}"
    return hashlib.sha256(levels.tobytes() + shape.encode()).hexdigest()


class _Stage(nn.Module):
    """Two convolutions, with a shortcut around them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), silent(conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.leaky_relu(self.first(x), 0.1))


class Enhancer(nn.Module):
    """From Eq. 3's correlation to the scene.

    Args:
        mask: The `mask_name` of the camera that it belongs to.
        contrast: What brings that camera's correlation to a picture's contrast.
    """

    def __init__(self, mask: str, contrast: float) -> None:
        super().__init__()
        self.arguments = {"mask": mask, "contrast": contrast}
        self.mask, self.contrast = mask, contrast
        steps = list(itertools.pairwise(_WIDTHS))
        self.stem = conv(3 * _FOLD**2, _WIDTHS[0])
        self.down = nn.ModuleList(_Stage(width) for width in _WIDTHS)
        self.shrink = nn.ModuleList(conv(fine, coarse, 2, 2) for fine, coarse in steps)
        self.enlarge = nn.ModuleList(Enlarge(coarse, fine) for fine, coarse in steps)
        self.up = nn.ModuleList(_Stage(width) for width in _WIDTHS[:-1])
        self.head = silent(conv(_WIDTHS[0], 3 * _FOLD**2))

    def forward(self, variation: Tensor, mean: Tensor) -> Tensor:
        """(N, 3, H, W) from the correlation, given as its (N, 3, 1, 1) mean and the rest."""
        height, width = size_of(variation)
        picture = mean + self.contrast * variation
        padded = F.pad(picture * 4 - 2, (0, -width % _STRIDE, 0, -height % _STRIDE))
        x = self.down[0](self.stem(fold_pixels(padded.to(self.stem.weight.dtype), _FOLD)))
        skips = []
        for shrink, stage in zip(self.shrink, self.down[1:], strict=True):
            skips.append(x)
            x = stage(shrink(x))
        for enlarge, stage in zip(self.enlarge[::-1], self.up[::-1], strict=True):
            x = stage(enlarge(x) + skips.pop())
        return picture + unfold_pixels(self.head(x), _FOLD)[..., :height, :width].float() / 4
