"""PNG files with text in their metadata."""

import struct
import zlib

import cv2
import numpy as np
from numpy.typing import NDArray

_HEADER = 33
"""The signature and the IHDR chunk."""


def encode_png(levels: NDArray[np.uint8], text: dict[str, str]) -> bytes:
    """(H, W, 3 or 4) as PNG. OpenCV is several times faster than Pillow, but writes no text."""
    order = cv2.COLOR_RGB2BGR if levels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
    content = cv2.imencode(".png", cv2.cvtColor(levels, order))[1].tobytes()
    chunks = [
        (f"tEXt{key}\0{value}" if value.isascii() else f"iTXt{key}\0\0\0\0\0{value}").encode()
        for key, value in text.items()
    ]
    packed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"".join([content[:_HEADER], *packed, content[_HEADER:]])
