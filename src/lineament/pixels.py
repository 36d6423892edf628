"""The one picture convention inside Lineament, and the arithmetic that every layer needs on it.

A picture is a float32 tensor of (channels, height, width), RGB or grey, with white at 1.
"""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

type Size = tuple[int, int]
"""Height and width."""
type Window = tuple[slice, slice]
"""Rows and columns."""
_USUAL_WHITE, _BLACK = 0.6, 1e-4


def size_of(picture: Tensor) -> Size:
    return picture.shape[-2], picture.shape[-1]


def from_array(array: NDArray[np.generic]) -> Tensor:
    """(H, W) or (H, W, C) values as a picture; integers are divided by their type's maximum."""
    values = np.atleast_3d(array).astype(np.float32, copy=not array.flags.writeable, order="C")
    if np.issubdtype(array.dtype, np.integer):
        values /= np.iinfo(array.dtype.str).max
    return torch.from_numpy(values).permute(2, 0, 1)


def to_array(picture: Tensor) -> NDArray[np.float32]:
    """(H, W, C), without a copy where the picture's channels are already last in memory."""
    return picture.detach().permute(1, 2, 0).float().contiguous().cpu().numpy()


def to_bytes(picture: Tensor) -> NDArray[np.uint8]:
    """(H, W, C), clipped and rounded to 8 bits."""
    levels = (picture.detach() * 255).clamp_(0, 255).add_(0.5).to(torch.uint8)
    return levels.permute(1, 2, 0).contiguous().cpu().numpy()


def to_linear(display: Tensor) -> Tensor:
    """sRGB values to light."""
    curve = ((display.clamp_min(0.04045) + 0.055) / 1.055).log().mul(2.4).exp()
    return torch.where(display > 0.04045, curve, display / 12.92)


def to_display(light: Tensor) -> Tensor:
    """Light to sRGB values; nothing is clipped."""
    curve = light.clamp_min(0.0031308).log().div(2.4).exp() * 1.055 - 0.055
    return torch.where(light > 0.0031308, curve, light * 12.92)


def relight(picture: Tensor, gain: Tensor | float | None) -> Tensor:
    """An sRGB picture with its light multiplied, if there is a gain."""
    return picture if gain is None else to_display(to_linear(picture) * gain)


def to_grey(pictures: Tensor) -> Tensor:
    """(..., 1, H, W) luma, by ITU-R BT.601."""
    if pictures.shape[-3] == 1:
        return pictures
    red, green, blue = pictures.split(1, dim=-3)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def to_rgb(picture: Tensor) -> Tensor:
    return picture.expand(3, -1, -1)


def resize(picture: Tensor, size: Size) -> Tensor:
    """Pillow's bicubic resize, in floating point."""
    if size_of(picture) == size:
        return picture
    return F.interpolate(picture[None], size, mode="bicubic", antialias=True)[0]


def middle(faces: Tensor) -> Tensor:
    """The middle three quarters of FFHQ-framed faces, which is how recognisers frame them."""
    margin = faces.shape[-1] // 8
    return faces[..., margin:-margin, margin:-margin]


def oval(axis: Tensor, row: float, across: float, down: float, steepness: int = 2) -> Tensor:
    """(n, n) over places from 0 to 1: 1 at the middle of `row`, and 1/e at these half-widths."""
    reach = ((axis - 0.5) / across) ** 2 + ((axis[:, None] - row) / down) ** 2
    return torch.exp(-(reach**steepness))


def blur(picture: Tensor, sigma: float) -> Tensor:
    """Gaussian blur with mirrored edges."""
    return from_array(cv2.GaussianBlur(to_array(picture), (0, 0), sigma)).to(picture.device)


def warp(
    picture: Tensor, matrix: NDArray[np.float64], size: Size, border: int = cv2.BORDER_REPLICATE
) -> Tensor:
    """Sample a picture, bicubically, where `matrix` sends each output pixel."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return from_array(
        cv2.warpAffine(to_array(picture), matrix, size[::-1], flags=flags, borderMode=border)
    )


def brighten(picture: Tensor) -> tuple[Tensor, float]:
    """The picture within the range that the networks know, if it is darker; and the gain used."""
    step = max(min(size_of(picture)) // 128, 1)
    values = picture[:, ::step, ::step].flatten()
    white = float(values.kthvalue(max(int(0.995 * len(values)), 1)).values)
    # 0.6 / white, but falling away again for a picture that is black. It has no steps, so that
    # like pictures get like results.
    gain = max(_USUAL_WHITE * white / (white**2 + _BLACK**2), 1.0)
    return (picture if gain == 1 else picture * gain), gain


def fit(picture: Tensor, size: Size) -> Tensor:
    """The whole picture, as large as fits, in the middle of a black field."""
    scale = min(size[0] / picture.shape[1], size[1] / picture.shape[2])
    height, width = (max(round(length * scale), 1) for length in size_of(picture))
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    margins = left, size[1] - width - left, top, size[0] - height - top
    return F.pad(resize(picture, (height, width)).clamp(0, 1), margins)


def preview(picture: Tensor, side: int) -> NDArray[np.uint8]:
    """(H, W, 3) at no more than `side` pixels, to be looked at."""
    scale = min(side / max(size_of(picture)), 1)
    height, width = (max(round(length * scale), 1) for length in size_of(picture))
    if scale < 0.25:  # As good to the eye, and several times faster.
        small = cv2.resize(to_array(picture), (width, height), interpolation=cv2.INTER_AREA)
        return to_bytes(to_rgb(from_array(small)))
    return to_bytes(to_rgb(resize(picture, (height, width))))


def stretch(capture: Tensor) -> Tensor:
    """A lensless capture is almost flat, or almost black; this brings out what is in it."""
    sample = capture.nan_to_num(0)[:, :: max(capture.shape[1] // 256, 1)]
    low, high = sample.amin((1, 2), keepdim=True), sample.amax((1, 2), keepdim=True)
    return (capture.nan_to_num(0) - low) / (high - low).clamp_min(1e-30)
