"""Operators that move a picture onto another grid."""

from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.physics.operator import Operator
from lineament.pixels import Size, resize

PLANES = [0, 1, 1, 2]
"""The colour of each of a Bayer sensor's four planes."""
_MODES = {"bilinear": 0, "bicubic": 2}
_BORDERS = {"zeros": 0, "border": 1, "reflection": 2}


class Separable(Operator):
    """y = L x Rᵀ: a mask that is the product of two one-dimensional patterns, as FlatCam's is.

    The matrices may have a first axis of three colours, or of a Bayer sensor's four planes: red,
    two greens and blue. The capture then has those, of an RGB scene.
    """

    left: Tensor
    right: Tensor

    def __init__(self, left: Tensor, right: Tensor) -> None:
        super().__init__((left.shape[-1], right.shape[-1]), (left.shape[-2], right.shape[-2]))
        self.hold("left", left)
        self.hold("right", right)
        self.is_mosaic = (4,) in (left.shape[:-2], right.shape[:-2])

    def forward(self, scene: Tensor) -> Tensor:
        scene = self.expect(scene, self.scene_size)
        scene = scene[..., PLANES, :, :] if self.is_mosaic and scene.shape[-3] == 3 else scene
        return self.left.to(scene.dtype) @ scene @ self.right.to(scene.dtype).mT

    def adjoint(self, capture: Tensor) -> Tensor:
        capture = self.expect(capture, self.size)
        scene = self.left.to(capture.dtype).mT @ capture @ self.right.to(capture.dtype)
        if not self.is_mosaic:
            return scene
        red, green, other, blue = scene.unbind(-3)
        return torch.stack([red, green + other, blue], -3)


class Decimate(Separable):
    """Gaussian blur, with its standard deviation in output pixels; then Pillow's bicubic resize."""

    def __init__(self, scene_size: Size, size: Size, blur: float = 0.0) -> None:
        rows, columns = (_axis(*pair, blur).clone() for pair in zip(scene_size, size, strict=True))
        super().__init__(rows, columns)


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _axis(before: int, after: int, blur: float) -> Tensor:
    if not blur:
        return resize(torch.eye(before)[None], (after, before))[0]
    place = torch.arange(before)
    offsets = (place[:, None] - place) / (blur * before / after)
    weights = torch.exp(-0.5 * offsets.clamp(-6, 6) ** 2)  # The clamp keeps out denormals.
    return resize((weights / weights.sum(1, keepdim=True))[None], (after, before))[0]


class Warp(Operator):
    """y(p) = x(M p): an affine warp. It only interpolates, so shrink with `Decimate`.

    Args:
        matrix: (2, 3), from an output pixel's (x, y, 1) to the scene's (x, y), with the first
            pixel's centre at (0, 0). With (T, 2, 3), each scene gives T frames, (..., T, C, h, w).
        scene_size: Height and width.
        size: Of the output; by default the scene's.
        mode: How to interpolate.
        outside: What lies beyond the scene, as `grid_sample` names it.
    """

    matrix: Tensor

    def __init__(
        self,
        matrix: Tensor,
        scene_size: Size,
        size: Size | None = None,
        mode: Literal["bilinear", "bicubic"] = "bicubic",
        outside: Literal["zeros", "border", "reflection"] = "zeros",
    ) -> None:
        super().__init__(scene_size, size or scene_size)
        self.hold("matrix", matrix)
        self.mode, self.outside = mode, outside

    @property
    def places(self) -> Tensor:
        """(T, h, w, 2): x and y of each output pixel, where the scene's edges are at ±1."""
        return self.derive("places", self.matrix, self._find_places)

    def _find_places(self) -> Tensor:
        height, width = self.scene_size
        across, down, start = self.matrix.reshape(-1, 1, 1, 2, 3).unbind(-1)
        unit = start.new_tensor([2 / width, 2 / height])
        y, x = (torch.arange(length).to(start)[:, None] for length in self.size)
        return x * (across * unit) + (y[:, None] * (down * unit) + (start + 0.5) * unit - 1)

    def inside(self, margin: float = 0.0) -> Tensor:
        """(1, h, w) or (T, 1, h, w): 1 where a pixel lies at least `margin` within the scene."""
        x, y = self.places.abs().unbind(-1)
        height, width = self.scene_size
        inside = (x <= 1 - 2 * margin / width) & (y <= 1 - 2 * margin / height)
        return inside.view(*self.matrix.shape[:-2], 1, *self.size).to(self.matrix.dtype)

    def forward(self, scene: Tensor) -> Tensor:
        # All planes are one picture's channels, and all frames' rows one grid.
        planes = self.expect(scene, self.scene_size).reshape(1, -1, *self.scene_size)
        sampled = F.grid_sample(planes, self._grid(scene), self.mode, self.outside, False)
        frames = sampled.view(*scene.shape[:-2], -1, *self.size).transpose(-4, -3)
        return frames if self.matrix.dim() == 3 else frames.squeeze(-4)

    def adjoint(self, capture: Tensor) -> Tensor:
        capture = self.expect(capture, self.size)
        frames = (capture if self.matrix.dim() == 3 else capture.unsqueeze(-4)).transpose(-4, -3)
        grid = self._grid(capture)
        values = frames.reshape(1, -1, *grid.shape[1:3])
        scene = values.new_zeros(*values.shape[:2], *self.scene_size)
        spread, _ = torch.ops.aten.grid_sampler_2d_backward(
            values, scene, grid, _MODES[self.mode], _BORDERS[self.outside], False, (True, False)
        )
        return spread.view(*frames.shape[:-3], *self.scene_size)

    def _grid(self, like: Tensor) -> Tensor:
        return self.places.flatten(0, 1)[None].to(like.dtype)
