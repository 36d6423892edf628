"""The benchmark's measures, other than identity."""

import math

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.errors import ModelError
from lineament.pixels import blur, middle, resize, to_array, to_grey, to_rgb

_EXACT_DB = 100.0
_SKIN = (143, 82), (143, 154), (80, 118)
_DINO = "facebook/dinov2-small"
_IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def psnr(result: Tensor, truth: Tensor) -> float:
    """In decibels; an exact result counts as 100."""
    error = float((result - truth).square().mean())
    return min(-10 * math.log10(error), _EXACT_DB) if error else _EXACT_DB


def ssim(result: Tensor, truth: Tensor) -> float:
    """Wang and others' structural similarity, with their Gaussian window; the colours' mean."""
    moments = (result, truth, result.square() + truth.square(), result * truth)
    a, b, squares, product = (blur(x, 1.5)[:, 5:-5, 5:-5] for x in moments)
    level = (2 * a * b + 1e-4) / (a * a + b * b + 1e-4)
    return float((level * (2 * (product - a * b) + 9e-4) / (squares - a * a - b * b + 9e-4)).mean())


def band_contrasts(face: Tensor) -> Tensor:
    """Of a 1024-pixel face: the spread of the differences of Gaussians at σ 1−2, 2−4 and 4−8."""
    grey = to_grey(face)
    blurred = torch.cat([blur(grey, sigma) for sigma in (1, 2, 4, 8)])
    return blurred[:, 320:896, 256:768].diff(dim=0).std((1, 2))


def sharpness(result: Tensor, truth: Tensor) -> list[float]:
    """Fine to coarse; 1 is as sharp as the truth."""
    return (band_contrasts(result) / band_contrasts(truth)).tolist()


def skin_colour(face: Tensor) -> NDArray[np.float32]:
    """The mean L*a*b* of the cheeks and forehead of a 256-pixel face."""
    patches = [to_rgb(face)[:, top : top + 20, left : left + 20] for top, left in _SKIN]
    lab = cv2.cvtColor(to_array(torch.cat(patches, 1)), cv2.COLOR_RGB2Lab)
    return lab.mean((0, 1)).astype(np.float32)


class Look:
    """One minus the mean cosine between DINOv2's patch tokens: it punishes invented structure."""

    def __init__(self) -> None:
        try:
            import transformers
        except ImportError as error:
            raise ModelError(
                "the look measure needs transformers: install the extra 'look'"
            ) from error
        transformers.logging.disable_progress_bar()
        try:
            # Its kernels are code that it would download and run.
            self._model = transformers.AutoModel.from_pretrained(
                _DINO, use_safetensors=True, use_kernels=False
            ).eval()
        except OSError as error:
            raise ModelError(f"could not download https://huggingface.co/{_DINO}") from error

    @torch.no_grad()
    def tokens(self, face: Tensor) -> Tensor:
        pixels = (resize(middle(face), (448, 448)).clamp(0, 1) - _IMAGENET[0]) / _IMAGENET[1]
        return self._model(pixel_values=pixels[None]).last_hidden_state[0, 1:]

    def distance(self, result: Tensor, truth_tokens: Tensor) -> float:
        return 1 - float(torch.cosine_similarity(self.tokens(result), truth_tokens, dim=1).mean())
