"""Arrays as the content of .npy files."""

import io

import numpy as np
from numpy.typing import NDArray


def encode_npy(array: NDArray[np.generic]) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()
