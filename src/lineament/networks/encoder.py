"""The encoder: from a refined face to what the generator's upper half needs to draw it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.generator import FEATURES, STYLE
from lineament.networks.layers import Attention, Enlarge, Residual, conv, fold_pixels, silent


class Encoder(nn.Module):
    ADDED = ("finest", "finest_from_fine", "to_steering")
    """What `grow` adds."""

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

    def grow(self) -> None:
        """Add the steering, which does nothing until it is trained."""
        if not hasattr(self, "finest"):
            self.finest = nn.Sequential(conv(48, 64), Residual(64))
            self.finest_from_fine = Enlarge(128, 64)
            self.to_steering = nn.Sequential(
                Residual(64), conv(64, 128), nn.GELU(), silent(conv(128, FEATURES[0], 1))
            )

    def forward(self, faces: Tensor) -> tuple[Tensor, ...]:
        """(N, 3, 256, 256) to features, (N, 512, 32, 32); a style, (N, 512); and any steering.

        The steering, (N, 512, 64, 64), is added to the next level's features. It puts edges where
        the face has them, more exactly than the coarser features can.
        """
        faces = (faces.clamp(0, 1) * 4 - 2).to(self.position.dtype)
        fine = self.fine(fold_pixels(F.avg_pool2d(faces, 2), 4))
        middle = self.middle(fine + self.position.to(fine.dtype))
        coarse = self.coarse(middle)
        x = fine + self.from_middle(middle + self.from_coarse(coarse))
        features = self.features(self.to_features(x))
        features = features * self.feature_spread.to(x.dtype) + self.feature_mean.to(x.dtype)
        style = self.style(F.layer_norm(coarse.mean((2, 3)), (256,))) + self.style_mean.to(x.dtype)
        if not hasattr(self, "finest"):
            return features, style
        finest = self.finest(fold_pixels(faces, 4)) + self.finest_from_fine(x)
        return features, style, self.to_steering(finest)
