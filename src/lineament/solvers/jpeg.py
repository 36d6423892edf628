"""What a picture that went through JPEG really says.

JPEG rounds each block's cosine coefficients to coarse steps, most of them to zero. A zero is no
measurement of zero: it says only that the coefficient lay within half a step of it. Only the
brightness is treated so, since nothing was gained on the colour.
"""

import io
import math
from functools import cache

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import Size, blur, size_of, to_grey

BLOCK = 8
_QUALITIES = range(15, 96)
_ROUNDING = 0.45 / 255
"""What decoding to 8 bits does to a coefficient."""
_BLURS = (0.35, 0.42, 0.5, 0.6, 0.7, 0.85, 1, 1.3, 1.6)
_GUESS_ERROR = 4 / 255
_CONVINCING = 25
"""The log likelihood ratio from which a picture counts as compressed."""


@cache
def steps_at(quality: int) -> Tensor:
    """(64,): libjpeg's steps for the brightness."""
    stream = io.BytesIO()
    Image.new("L", (BLOCK, BLOCK)).save(stream, "JPEG", quality=quality)
    return torch.tensor(Image.open(stream).quantization[0]) / 255  # type: ignore[attr-defined]


@cache
def cosines() -> Tensor:
    """(64, 64), orthonormal: `blocks @ cosines()` are their coefficients."""
    place = torch.arange(BLOCK)
    axis = F.normalize((math.pi / BLOCK * (place[:, None] + 0.5) * place).cos(), dim=0)
    return axis.kron(axis)


def to_blocks(planes: Tensor) -> Tensor:
    """(C, H, W) to (C, n, 64). Blocks at the edges are filled as an encoder fills them."""
    height, width = size_of(planes)
    margins = 0, -width % BLOCK, 0, -height % BLOCK
    whole = F.pad(planes, margins, "replicate") if any(margins) else planes
    return whole.unfold(1, BLOCK, BLOCK).unfold(2, BLOCK, BLOCK).flatten(3).flatten(1, 2)


def from_blocks(blocks: Tensor, size: Size) -> Tensor:
    """The inverse of `to_blocks`."""
    grid = blocks.view(len(blocks), math.ceil(size[0] / BLOCK), -1, BLOCK, BLOCK)
    return grid.transpose(2, 3).flatten(3).flatten(1, 2)[:, : size[0], : size[1]]


def find_quality(picture: Tensor) -> int | None:
    """The quality at which libjpeg left these pixels, with a block at their corner; if it did.

    It is read from the pixels, so that it survives saving them in another format.
    """
    height, width = (length // BLOCK * BLOCK for length in size_of(picture))
    if not height or not width:
        return None
    blocks = to_blocks(to_grey(picture[:, :height, :width]))[0]
    # Repeated blocks, as in a flat background, are one piece of evidence.
    values = (blocks[:: len(blocks) // 128 + 1].unique(dim=0) - 128 / 255) @ cosines()
    telling = values.abs() > 5 * _ROUNDING
    steps = _all_steps()[:, telling.nonzero()[:, 1]]
    off = (values[telling] + steps / 2) % steps - steps / 2
    near = (-0.5 * (off / _ROUNDING).square().clamp_max(30)).exp()
    fits = (0.9 * near * steps / (_ROUNDING * math.sqrt(2 * math.pi)) + 0.1).log().sum(1)
    return _QUALITIES[int(fits.argmax())] if fits.max() > _CONVINCING else None


@cache
def _all_steps() -> Tensor:
    return torch.stack([steps_at(quality) for quality in _QUALITIES])


def unrounded(misfit: Tensor, steps: Tensor, spread: Tensor | float) -> tuple[Tensor, Tensor]:
    """The part of each coefficient's misfit that rounding does not explain, and its slope.

    That part is taken to be normal, with this spread, and the misfit bounds it to within half a
    step: this is the mean of that truncated normal.
    """
    low, high = ((misfit.abs() + half) / spread for half in (-steps / 2, steps / 2))
    low = low.clamp_min(-5)
    # In units of the density at `low`, so that nothing vanishes far out in the tail.
    far = ((low - high) * (low + high) / 2).clamp_min(-30).exp()
    tails = torch.special.erfcx(torch.stack([low, high]) / math.sqrt(2)) * math.sqrt(math.pi / 2)
    mass = tails[0] - far * tails[1]
    mean = (1 - far) / mass
    return mean * spread * misfit.sign(), (mean**2 - (low - far * high) / mass).clamp(0, 1)


def unexplained(picture: Tensor, guess: Tensor, quality: int) -> Tensor:
    """(1, H, W): what a guess's brightness lacks, to round to the picture's.

    The lens's blur is unknown, so the one that fits best stands in for it.
    """
    seen, sharp = to_grey(picture), to_grey(guess)
    misfits = seen - torch.cat([sharp, *(blur(sharp, sigma) for sigma in _BLURS)])
    pulls, _ = unrounded(to_blocks(misfits) @ cosines(), steps_at(quality), _GUESS_ERROR)
    least = pulls[pulls.square().sum((1, 2)).argmin()]
    return from_blocks(least[None] @ cosines().T, size_of(picture))
