"""PNG files that say what they hold."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lineament.options import Level

LEVEL_KEY, INPUT_KEY = "lineament:level", "lineament:input"
_DESCRIPTIONS: dict[Level, str] = {
    "measured": "Measured only: a linear solution, with no inferred or synthesised detail.",
    "inferred": "Holds detail inferred by a neural network. It is not evidence of identity.",
    "synthesised": "Holds inferred and synthesised detail. It is not evidence of identity.",
}
_HEADER = 33
"""The signature and the IHDR chunk."""


def mark(level: Level, input_hash: str) -> dict[str, str]:
    return {
        "Software": "Lineament",
        "Description": _DESCRIPTIONS[level],
        LEVEL_KEY: level,
        INPUT_KEY: input_hash,
    }


def read_mark(path: Path) -> dict[str, str]:
    """A result's mark; empty for any other file."""
    try:
        with Image.open(path, formats=("PNG",)) as image:
            return {key: image.info[key] for key in (LEVEL_KEY, INPUT_KEY)}
    except (OSError, KeyError, ValueError, Image.DecompressionBombError):
        return {}


def encode_png(levels: NDArray[np.uint8], text: dict[str, str]) -> bytes:
    """(H, W, 3 or 4) as PNG. OpenCV is several times faster than Pillow, but writes no text."""
    order = cv2.COLOR_RGB2BGR if levels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
    content = cv2.imencode(".png", cv2.cvtColor(levels, order))[1].tobytes()
    chunks = [b"tEXt" + f"{key}\0{value}".encode("latin-1") for key, value in text.items()]
    packed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"".join([content[:_HEADER], *packed, content[_HEADER:]])
