"""Arrays as the content of .npy and TIFF files."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_LONGEST_NOTE = 1000


def encode_npy(array: NDArray[np.generic], note: str = "") -> bytes:
    """The format has no place for a note, so it follows the array, where readers do not look."""
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue() + (f"\n{note}".encode() if note else b"")


def encode_tiff(picture: NDArray[np.float32], note: str) -> bytes:
    """Of (H, W, C). The note is its description."""
    import tifffile

    stream, bands = io.BytesIO(), picture.shape[2]
    tifffile.imwrite(
        stream,
        picture[..., 0] if bands == 1 else picture,
        photometric="rgb" if bands == 3 else "minisblack",
        planarconfig="contig" if bands > 1 else None,
        description=note,
        metadata=None,
    )
    return stream.getvalue()


def read_note(path: Path) -> str:
    """Of a file from one of those two."""
    import tifffile

    if path.suffix != ".npy":
        with tifffile.TiffFile(path) as file:
            return file.pages.first.description
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _LONGEST_NOTE, 0))
        return stream.read().rpartition(b"\n")[2].decode()
