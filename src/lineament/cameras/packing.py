"""A Raspberry Pi's raw buffers, as picamera2 hands them out: rows of bytes, with padding."""

import re
from dataclasses import dataclass, replace
from typing import Self, cast

import torch
from torch import Tensor

from lineament.errors import InputError, SettingsError
from lineament.files.captures import RawFrame
from lineament.options import Bayer

_NAME = re.compile(r"(?:S(RGGB|BGGR|GRBG|GBRG)|R)(8|10|12|14|16)(_CSI2P)?")
_GROUPS = {10: 4, 12: 2}
"""By depth: so many pixels' high bytes are followed by one byte with all their low bits."""


@dataclass(frozen=True)
class Packing:
    """One of libcamera's raw formats.

    Attributes:
        bayer: Its colour filter.
        bits: Of each pixel.
        packed: As MIPI CSI-2 sends them; else each has whole bytes, the low one first.
        width: In pixels; None is as many as a row holds, less the zeros that pad it.
    """

    bayer: Bayer
    bits: int
    packed: bool
    width: int | None = None

    @classmethod
    def named(cls, name: str, width: int | None = None) -> Self:
        if "PISP_COMP" in name.upper():
            raise SettingsError(f"{name} is compressed, with loss; capture in SRGGB16 or R16")
        found = _NAME.fullmatch(name.upper())
        if not found or (found[3] and int(found[2]) not in _GROUPS):
            raise SettingsError(
                f"a raw format is one like SRGGB10_CSI2P, SBGGR12, SRGGB16 or R10, not {name!r}"
            )
        return cls(cast(Bayer, found[1] or "none"), int(found[2]), bool(found[3]), width)

    @property
    def name(self) -> str:
        colours = "R" if self.bayer == "none" else f"S{self.bayer}"
        return f"{colours}{self.bits}{'_CSI2P' * self.packed}"

    def unpack(self, frame: RawFrame) -> RawFrame:
        """A frame that is no longer bytes only loses its padding."""
        values = frame.values
        if len(values) > 1:
            raise InputError("a raw buffer has one band, but this has colours")
        if frame.counts == 255 and self.bits > 8:
            counts = self._counts((values * 255).round().int())
            if counts[..., : self.width].max() >= 2**self.bits:
                raise InputError(f"its values do not fit {self.bits} bits; is the format right?")
            frame = replace(frame, values=counts / 65535, counts=65535)
        lit = frame.values.ne(0).any(1)[0].nonzero()
        width = self.width or (int(lit[-1]) // 2 * 2 + 2 if len(lit) else None)
        if self.width and frame.values.shape[2] < self.width:
            raise InputError(f"its rows hold {frame.values.shape[2]} pixels, not {self.width}")
        return replace(frame, values=frame.values[..., :width])

    def _counts(self, rows: Tensor) -> Tensor:
        length = _GROUPS[self.bits] + 1 if self.packed else 2
        groups = rows[..., : rows.shape[2] // length * length].unflatten(2, (-1, length))
        if not self.packed:
            return groups[..., 0] | groups[..., 1] << 8
        extra = self.bits - 8
        low = groups[..., -1:] >> extra * torch.arange(length - 1) & 2**extra - 1
        return (groups[..., :-1] << extra | low).flatten(2)


def looks_packed(frame: RawFrame) -> bool:
    """Whether every second, third or fifth byte holds low bits, which are far noisier."""
    if frame.counts != 255 or len(frame.values) > 1 or min(frame.values.shape[1:]) < 32:
        return False
    rows = frame.values[0, len(frame.values[0]) // 2 - 16 :][:32]
    noise = (rows[2:] - rows[:-2]).abs().mean(0)
    phases = (noise[: len(noise) // n * n].view(-1, n).mean(0).topk(2).values for n in (2, 3, 5))
    return any(first > 5 * second + 4 / 255 for first, second in phases)
