"""The encoder: from a refined face to what the generator's upper half needs to draw it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.generator import FEATURES, STYLE
from lineament.networks.layers import Attention, Enlarge, Residual, conv, fold_pixels, silent


class Encoder(nn.Module):
    def __init__(self, contrast: float = 1.2, around: float = 0.6) -> None:
        """How strongly what these weights draw is fused.

        Args:
            contrast: A regression averages over where an edge may be, so its edges are this much
                fainter than a photograph's.
            around: The share that is kept around the face, where more would double outlines.
        """
        super().__init__()
        self.arguments = {"contrast": contrast, "around": around}
        self.contrast, self.around = contrast, around
        self.fine = nn.Sequential(conv(48, 128), Residual(128))
        self.position = nn.Parameter(torch.zeros(1, 128, 32, 32))
        self.middle = nn.Sequential(conv(128, 192, 2, 2), Residual(192))
        self.coarse = nn.Sequential(conv(192, 256, 2, 2), Attention(256, 8), Attention(256, 8))
        self.from_coarse = Enlarge(256, 192)
        self.from_middle = nn.Sequential(Residual(192), Enlarge(192, 128))
        self.to_features = nn.Sequential(Residual(128), conv(128, 384), nn.GELU())
        self.features = silent(conv(384, FEATURES[0], 1))
        self.style = silent(nn.Linear(256, STYLE))
        # The generator's own statistics, set before training, so that outputs are of unit size.
        self.feature_mean = nn.Buffer(torch.zeros(FEATURES[0], 1, 1))
        self.feature_spread = nn.Buffer(torch.ones(FEATURES[0], 1, 1))
        self.style_mean = nn.Buffer(torch.zeros(STYLE))

    def forward(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        """(N, 3, 256, 256) to features of (N, 512, 32, 32) and a style of (N, 512)."""
        small = F.avg_pool2d(faces, 2).clamp(0, 1) * 4 - 2
        fine = self.fine(fold_pixels(small.to(self.position.dtype), 4))
        middle = self.middle(fine + self.position.to(fine.dtype))
        coarse = self.coarse(middle)
        x = fine + self.from_middle(middle + self.from_coarse(coarse))
        features = self.features(self.to_features(x))
        features = features * self.feature_spread.to(x.dtype) + self.feature_mean.to(x.dtype)
        style = self.style(F.layer_norm(coarse.mean((2, 3)), (256,)))
        return features, style + self.style_mean.to(x.dtype)
