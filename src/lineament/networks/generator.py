"""MobileStyleGAN (Belousov, 2021), frozen, and split where the encoder takes over."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Protocol, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.layers import unfold_pixels
from lineament.pixels import middle

STYLE = 512
FEATURES = (512, 32, 32)
_WIDTHS = (512, 512, 512, 512, 512, 256, 128, 64)
LOWER_BLOCKS = 3
_MARGIN = FEATURES[1] // 8
_STRIP_VALUES = 2**21
"""The upper blocks are bound by memory traffic, so a CPU runs them in strips that fit its cache."""


class Synthesis(Protocol):
    """Any generator of the StyleGAN family, as the template method uses it."""

    latent_size: int
    layers: int
    """How many styles W+ has."""

    def style(self, latent: Tensor) -> Tensor:
        """(N, latent_size) normal values to W."""

    def synthesise(self, styles: Tensor) -> Tensor:
        """(N, layers, width) in W+ to (N, 3, R, R), from −1 to 1."""

    def synthesise_middle(self, styles: Tensor) -> Tensor:
        """The part of that which a recogniser sees."""


def _per_layer(style: Tensor, count: int) -> Tensor:
    """(N, count, 512), from that or from one style for every layer."""
    return style if style.dim() == 3 else style[:, None].expand(-1, count, -1)


def _folds(x: Tensor, scale: Tensor) -> bool:
    """Whether to scale the kernel, which saves a pass over the map but makes gradients dear."""
    return len(x) == 1 and not scale.requires_grad


def _haar(channels: int) -> Tensor:
    """The inverse Haar step as a (C, C) matrix, whose output `unfold_pixels` lays out."""
    signs = torch.tensor([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) / 2
    bands = torch.einsum("bp,ij->pijb", signs, torch.eye(channels // 4)).flatten(0, 1)
    return torch.cat([bands[..., 0], bands[..., 1:].flatten(1)], dim=1)


def _mix(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.conv2d(x.contiguous(memory_format=torch.channels_last), matrix[..., None, None], bias)


def _scaled_mix(x: Tensor, scale: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    if _folds(x, scale):
        return _mix(x, matrix * scale, bias)
    return _mix(x * scale[..., None, None], matrix, bias)


class StyledConv(nn.Module):
    """leaky_relu(pointwise(depthwise(x · style)) + noise + bias)."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.modulation = nn.Linear(STYLE, inputs)
        self.depthwise = nn.Parameter(torch.empty(inputs, 1, 3, 3))
        self.pointwise = nn.Parameter(torch.empty(outputs, inputs))
        self.noise = nn.Parameter(torch.empty(side, side))
        self.bias = nn.Parameter(torch.empty(outputs))

    def forward(self, x: Tensor, style: Tensor, top: int, left: int) -> Tensor:
        _, channels, height, width = x.shape
        scale = self.modulation(style) / math.sqrt(9 * channels)
        if _folds(x, scale):
            x = F.conv2d(x, self.depthwise * scale.view(-1, 1, 1, 1), padding=1, groups=channels)
        else:
            x = F.conv2d(x * scale[..., None, None], self.depthwise, padding=1, groups=channels)
        x = _mix(x, self.pointwise, self.bias)
        x += self.noise[top : top + height, left : left + width]
        return F.leaky_relu(x, 0.2, inplace=True)


class Block(nn.Module):
    """Twice the resolution: an inverse Haar step and two styled convolutions."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.modulation = nn.Linear(STYLE, inputs)
        self.conv1 = StyledConv(inputs // 4, outputs, side)
        self.conv2 = StyledConv(outputs, outputs, side)
        self.haar = nn.Buffer(_haar(inputs), persistent=False)

    def forward(self, x: Tensor, style: Tensor, top: int = 0, left: int = 0) -> Tensor:
        """`x` may be a part of the whole map, with its first pixel at (top, left)."""
        up, first, second = _per_layer(style, 3).unbind(1)
        x = _scaled_mix(x, self.modulation(up), self.haar)
        x = self.conv1(unfold_pixels(x, 2), first, 2 * top, 2 * left)
        return self.conv2(x, second, 2 * top, 2 * left)


class Generator(nn.Module):
    """Wherever it takes a style of (N, 512), it also takes one for each layer: (N, 23, 512)."""

    latent_size = STYLE
    layers = 23

    def __init__(self) -> None:
        super().__init__()
        self.mapping = nn.ModuleList(nn.Linear(STYLE, STYLE) for _ in range(8))
        self.constant = nn.Parameter(torch.empty(1, 512, 4, 4))
        self.stem_modulation = nn.Linear(STYLE, 512)
        self.stem = nn.Conv2d(512, 512, 3, padding=1)
        self.stem_noise = nn.Parameter(torch.empty(4, 4))
        self.blocks = nn.ModuleList(Block(_WIDTHS[i], _WIDTHS[i + 1], 8 << i) for i in range(7))
        self.head_modulation = nn.Linear(STYLE, 64)
        self.head = nn.Linear(64, 12)
        self.haar = nn.Buffer(_haar(12), persistent=False)

    def for_gradients(self) -> Self:
        """Itself; or, since gradients vanish in float16, a float32 copy where it has that type."""
        return copy.deepcopy(self).float() if self.constant.dtype == torch.float16 else self

    def style(self, latent: Tensor) -> Tensor:
        x = (latent * (latent.square().mean(1, keepdim=True) + 1e-8).rsqrt()).to(self.constant)
        for layer in self.mapping:
            x = F.leaky_relu(layer(x), 0.2) * math.sqrt(2)
        return x

    def features(self, style: Tensor) -> Tensor:
        """The lower half: W to (N, 512, 32, 32)."""
        styles = _per_layer(style, self.layers)
        scale = self.stem_modulation(styles[:, 0]) / math.sqrt(9 * 512)
        x = F.leaky_relu(self.stem(self.constant * scale[..., None, None]) + self.stem_noise, 0.2)
        for index in range(LOWER_BLOCKS):
            x = self.blocks[index](x, styles[:, 3 * index + 1 : 3 * index + 4])
        return x

    def finer_features(self, features: Tensor, style: Tensor) -> Tensor:
        """The next level's: (N, 512, 64, 64)."""
        return self.blocks[LOWER_BLOCKS](features, style)

    def feature_gains(self, style: Tensor, level: int = 0) -> Tensor:
        """(N, 512): how much each channel is amplified, of the features or the finer ones."""
        return self.get_submodule(f"blocks.{LOWER_BLOCKS + level}.modulation")(style)

    def render(
        self,
        features: Tensor,
        style: Tensor,
        top: int = 0,
        left: int = 0,
        steering: Tensor | None = None,
    ) -> Tensor:
        """The upper half: (N, 512, h, w) to (N, 3, 32h, 32w), from −1 to 1.

        The features may be a part of the whole map, with their first pixel at (top, left).
        `steering`, (N, 512, 2h, 2w), is added to the finer features.
        """
        styles = _per_layer(style, self.layers)
        scale = self.head_modulation(styles[:, -1]) / 8
        head, bias = self.haar @ self.head.weight, self.haar @ self.head.bias

        def step(x: Tensor, row: int, level: int) -> Tensor:
            index = LOWER_BLOCKS + level
            own = styles[:, 3 * index + 1 : 3 * index + 4]
            x = self.blocks[index](x, own, (top << level) + row, left << level)
            return x if level < 3 else _scaled_mix(x, scale, head, bias)

        x = features
        for level in range(4):
            x = _in_strips(partial(step, level=level), x)
            if level == 0 and steering is not None:
                x = x + steering
        return unfold_pixels(x, 2)

    def synthesise(self, styles: Tensor) -> Tensor:
        styles = styles.to(self.constant)
        return self.render(self.features(styles), styles)

    def synthesise_middle(self, styles: Tensor) -> Tensor:
        styles = styles.to(self.constant)
        return self.render(middle(self.features(styles)), styles, _MARGIN, _MARGIN)


def _in_strips(block: Callable[[Tensor, int], Tensor], x: Tensor) -> Tensor:
    """A block's output, computed a few rows at a time; it looks one input row up and down."""
    _, channels, height, width = x.shape
    rows = _STRIP_VALUES // (2 * channels * width) if x.is_cpu else height
    if rows >= height:
        return block(x, 0)
    strips = []
    for row in range(0, height, rows):
        first = max(row - 1, 0)
        strip = block(x[:, :, first : row + rows + 1], first)
        strips.append(strip[:, :, 2 * (row - first) :][:, :, : 2 * rows])
    return torch.cat(strips, dim=2)
