"""The landmark network: is a face here, and where are its five points?"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.layers import Enlarge, Residual, conv

STRIDE = 8
SIDES = (44.0, 96.0)
"""The sides of the FFHQ squares, in input pixels, that it answers to."""
WINDOW = 96
"""The size of the pictures that it was trained on."""


class LandmarkNetwork(nn.Module):
    """Fully convolutional, so that one pass searches a whole picture at one scale."""

    def __init__(self, found: float = 0.989, filling: float = 0.9) -> None:
        """The scores that a face must reach with these weights.

        Args:
            found: In a search, which tries thousands of places.
            filling: Where it would fill the picture, or another detector has found it.
        """
        super().__init__()
        self.arguments = {"found": found, "filling": filling}
        self.found, self.filling = found, filling
        self.fine = nn.Sequential(
            conv(3, 48, 6, 4), nn.ReLU(), Residual(48), conv(48, 80, 4, 2), Residual(80)
        )
        self.coarse = nn.Sequential(
            conv(80, 128, 2, 2), Residual(128), Residual(128), Enlarge(128, 80)
        )
        self.head = nn.Sequential(Residual(80), nn.GELU())
        self.out = conv(80, 15, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """For each 8×8 cell of (N, 3, H, W), a logit (N, h, w) and points (N, h, w, 7, 2).

        The last two points are `Square.handles`: the square itself, which five noisy points give
        less well. H and W must be multiples of 16.
        """
        x = self.fine(_even_out(pictures).to(self.out.weight.dtype))
        out = self.out(self.head(x + self.coarse(x))).float().permute(0, 2, 3, 1)
        offsets = 16 * out[..., 1:].unflatten(-1, (7, 2))
        return out[..., 0] - 3, cell_centres(out[0, ..., 0])[..., None, :] + offsets


def cell_centres(grid: Tensor) -> Tensor:
    """(h, w, 2): x and y of each cell of an (h, w) map, in input pixels."""
    y, x = (torch.arange(n, device=grid.device) * STRIDE + (STRIDE - 1) / 2 for n in grid.shape)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1)


def _even_out(pictures: Tensor) -> Tensor:
    """Remove local brightness and contrast, so that a dark face looks like a light one."""
    moments = F.avg_pool2d(torch.cat([pictures, pictures.square()], dim=1), STRIDE)
    mean, square = F.avg_pool2d(moments, 7, 1, 3, count_include_pad=False).chunk(2, dim=1)
    spread = (square - mean.square()).mean(1, keepdim=True).clamp_min(0).sqrt() + 0.03
    local = F.interpolate(torch.cat([mean, spread], dim=1), scale_factor=STRIDE, mode="bilinear")
    return (pictures - local[:, :3]) / local[:, 3:]
