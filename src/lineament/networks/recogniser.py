"""Face recognisers in ONNX files, which judge whether a result is the same person."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lineament.errors import ModelError
from lineament.networks import downloads
from lineament.pixels import resize, to_rgb

_SIZE = 112


def middle(face: Tensor) -> Tensor:
    """The middle three quarters of an FFHQ-framed face, which is how recognisers frame it."""
    margin = face.shape[-1] // 8
    return face[:, margin:-margin, margin:-margin]


class Recogniser:
    """SFace, or an ArcFace file that takes N×3×112×112 RGB from −1 to 1."""

    def __init__(self, path: Path | None = None) -> None:
        import onnxruntime  # Only evaluation needs it.

        onnxruntime.disable_telemetry_events()
        path = path or downloads.locate(downloads.RECOGNISER)
        expected = f"{path} is not an ONNX face recogniser that takes N×3×{_SIZE}×{_SIZE}"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Idle threads would spin against torch's.
        options.log_severity_level = 4
        if not path.is_file():
            raise ModelError(f"{path}: no such file")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise ModelError(expected) from error
        (first, *others) = self._session.get_inputs()
        if others or first.shape[1:] != [3, _SIZE, _SIZE]:
            raise ModelError(expected)
        self._input = first.name
        self.sha256 = downloads.file_hash(path)

    def template(self, face: Tensor) -> NDArray[np.float32]:
        """A unit vector for an FFHQ-framed face."""
        pixels = resize(to_rgb(middle(face)), (_SIZE, _SIZE)).clamp(0, 1)
        pixels = pixels * 255 if self.sha256 == downloads.RECOGNISER.sha256 else pixels * 2 - 1
        values = self._session.run(None, {self._input: pixels[None].contiguous().numpy()})[
            0
        ].ravel()
        return values / np.linalg.norm(values)
