"""Building blocks that the project's own networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2)


def silent(layer: nn.Conv2d | nn.Linear) -> nn.Conv2d | nn.Linear:
    """The layer with zero weights, so that a residual branch starts as the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Residual(nn.Module):
    """x + conv(relu(conv(x))), with the hidden channels scaled by a condition if there is one.

    Without the normalisation of each hidden pixel, most units of a deep block die in training.
    A block that must pass amplitudes on unchanged does without.
    """

    def __init__(self, width: int, condition: int = 0, normalise: bool = True) -> None:
        super().__init__()
        self.normalise = normalise
        self.first = conv(width, width)
        self.second = silent(conv(width, width))
        self.modulation = silent(nn.Linear(condition, width)) if condition else None

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        hidden = self.first(x)
        if self.normalise:
            hidden = F.layer_norm(hidden.movedim(1, -1), hidden.shape[1:2]).movedim(-1, 1)
        hidden = F.relu(hidden)
        if self.modulation is not None:
            hidden = hidden * (1 + self.modulation(condition))[..., None, None]
        return x.add(self.second(hidden), alpha=0.5)


class Attention(nn.Module):
    """A transformer block over a feature map: each part of the face sees all the others."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.heads = width // 64
        self.position = nn.Parameter(0.3 * torch.randn(1, side * side, width))
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = silent(nn.Linear(width, width))
        self.widen = nn.Linear(width, 2 * width)
        self.narrow = silent(nn.Linear(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(2).mT
        width = tokens.shape[-1:]
        mixed = self.query_key_value(F.layer_norm(tokens, width) + self.position)
        query, key, value = mixed.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        seen = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.merge(seen.transpose(1, 2).flatten(2))
        tokens = tokens + self.narrow(F.gelu(self.widen(F.layer_norm(tokens, width))))
        return tokens.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


class Enlarge(nn.Module):
    """Twice the resolution, by sub-pixel convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = conv(inputs, 4 * outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return unfold_pixels(self.mix(x), 2)


def fold_pixels(x: Tensor, factor: int) -> Tensor:
    """Pixel unshuffle, with the channel order that is cheap when channels are last in memory."""
    blocks = x.unflatten(3, (-1, factor)).unflatten(2, (-1, factor))
    return blocks.permute(0, 2, 4, 3, 5, 1).flatten(3).permute(0, 3, 1, 2)


def unfold_pixels(x: Tensor, factor: int) -> Tensor:
    """The inverse of `fold_pixels`."""
    blocks = x.permute(0, 2, 3, 1).unflatten(3, (factor, factor, -1)).transpose(2, 3)
    return blocks.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
