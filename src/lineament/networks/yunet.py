"""YuNet, the detector for faces in whole scenes."""

import threading
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lineament.pixels import to_bytes, to_rgb


class YuNet:
    def __init__(self, path: Path) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # It warns on each load.
        model, no_config = np.fromfile(path, np.uint8), np.empty(0, np.uint8)
        self._detector = cv2.FaceDetectorYN.create("onnx", model, no_config, (320, 320), 0.5)
        self._turn = threading.Lock()

    def detect(self, picture: Tensor) -> list[tuple[float, NDArray[np.float64]]]:
        """Each face's score, from 0.5 to 1, and (5, 2) points; the best first."""
        levels = to_bytes(to_rgb(picture).flip(0))
        with self._turn:
            self._detector.setInputSize((levels.shape[1], levels.shape[0]))
            _, rows = self._detector.detect(levels)
        found = () if rows is None else rows
        return [(float(row[14]), row[4:14].reshape(5, 2).astype(np.float64)) for row in found]
