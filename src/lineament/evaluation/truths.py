"""Real captures' truths: which belongs to which, and where each lies in a solved scene."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lineament.errors import InputError
from lineament.files.listing import list_inputs
from lineament.pixels import (
    Size,
    blur,
    relight,
    resize,
    size_of,
    to_array,
    to_grey,
    to_linear,
    warp,
)

_ENDING = re.compile(r"[-_. ](truth|gt)$", re.IGNORECASE)
_SEARCH_SIDE, _FINE_SIDE = 128, 384
_SHARES = np.geomspace(0.2, 1.2, 40)
"""How much of the scene the truth may span."""
_LEAST_LIKENESS = 0.25
Grey = NDArray[np.float32]


@dataclass(frozen=True)
class Truths:
    files: dict[str, Path]
    """By their names, less any ending such as -truth."""

    @classmethod
    def of(cls, folder: Path, is_shared: bool) -> Self:
        """In a folder that is shared with the captures, only files with such an ending count."""
        paths = [item.path for item in list_inputs([folder]).inputs]
        files: dict[str, Path] = {}
        for path in (path for path in paths if not is_shared or _ENDING.search(path.stem)):
            if files.setdefault(name := _ENDING.sub("", path.stem), path) != path:
                raise InputError(f"both {files[name]} and {path} would be the truth of {name}")
        if not files:
            raise InputError(f"no truths in {folder}; beside the captures, name them NAME-truth")
        return cls(files)

    def find(self, capture: Path) -> Path | None:
        """That of the capture's own name; or else of its beginning, as 06 is for 06-15ms."""
        ends = [len(capture.stem), *(x.start() for x in re.finditer("[-_. ]", capture.stem))]
        names = [capture.stem[:end] for end in sorted(ends, reverse=True)]
        path = next((self.files[name] for name in names if name in self.files), None)
        return None if path and path.samefile(capture) else path


@dataclass(frozen=True, eq=False)
class Place:
    """Where a truth lies in a scene."""

    matrix: NDArray[np.float64]
    """(2, 3), from the truth's pixels to the scene's."""

    @classmethod
    def of(cls, truth: Tensor, scene: Tensor) -> Self | None:
        """At any size, quarter turn or mirroring; then refined as an affine warp."""
        likeness, matrix = _roughly(truth, scene)
        if likeness < _LEAST_LIKENESS:
            return None
        zoom = abs(np.linalg.det(matrix[:2, :2])) ** 0.5
        for side in (_SEARCH_SIDE, _FINE_SIDE):
            shrink = min(side / max(size_of(scene)), 1)
            (seen, to_seen), (known, to_known) = (
                _shrunk(scene, shrink),
                _shrunk(truth, shrink * zoom),
            )
            start = (to_seen @ matrix @ np.linalg.inv(to_known))[:2].astype(np.float32)
            with contextlib.suppress(cv2.error):  # It did not converge.
                stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-5
                found = cv2.findTransformECC(known, seen, start, cv2.MOTION_AFFINE, stop)[1]
                matrix = np.linalg.inv(to_seen) @ np.vstack([found, (0, 0, 1)]) @ to_known
        return cls(matrix[:2])

    def cut(self, scene: Tensor, truth: Tensor) -> Tensor:
        """That part of the scene, on the truth's pixels and with its exposure in each colour."""
        zoom = abs(np.linalg.det(self.matrix[:, :2])) ** 0.5
        smooth = blur(scene, 0.4 * zoom) if zoom > 1.5 else scene
        part = warp(smooth, self.matrix, size_of(truth)).clamp(0, 1)
        gain = to_linear(truth).mean((1, 2), True) / (to_linear(part).mean((1, 2), True) + 1e-9)
        return relight(part, gain).clamp(0, 1)


def _roughly(truth: Tensor, scene: Tensor) -> tuple[float, NDArray[np.float64]]:
    shrink = min(_SEARCH_SIDE / max(size_of(scene)), 1)
    (seen, to_seen), margin = _shrunk(scene, shrink), _SEARCH_SIDE // 6
    seen, best = np.pad(seen, margin), (0.0, np.eye(3))
    fills = min(np.divide(size_of(scene), size_of(truth))) * shrink
    for share in _SHARES:
        known, to_known = _shrunk(truth, share * fills)
        for way in range(8):
            known, to_known = _flipped(known, to_known, transposed=bool(way % 2))
            if min(known.shape) < 8 or np.any(np.greater(known.shape, seen.shape)):
                continue
            scores = cv2.matchTemplate(seen, known, cv2.TM_CCOEFF_NORMED)
            _, score, _, (x, y) = cv2.minMaxLoc(scores)
            # A small patch matches somewhere by chance.
            if (score := score * min(share, 0.6) ** 0.5) > best[0]:
                shift = np.array([[1, 0, x - margin], [0, 1, y - margin], [0, 0, 1.0]])
                best = score, np.linalg.inv(to_seen) @ shift @ to_known
    return best


def _flipped(
    grey: Grey, way: NDArray[np.float64], transposed: bool
) -> tuple[Grey, NDArray[np.float64]]:
    """Mirroring and transposing in turn go through all eight ways to lie."""
    if transposed:
        return np.ascontiguousarray(grey.T), way[[1, 0, 2]]
    mirror = np.array([[-1, 0, grey.shape[1] - 1], [0, 1, 0], [0, 0, 1.0]])
    return np.ascontiguousarray(grey[:, ::-1]), mirror @ way


def _shrunk(picture: Tensor, factor: float) -> tuple[Grey, NDArray[np.float64]]:
    """Its edges, which shading leaves alone; and the matrix from its pixels to theirs."""
    size: Size = max(round(picture.shape[1] * factor), 1), max(round(picture.shape[2] * factor), 1)
    small = resize(to_grey(picture), size)
    down, across = np.divide(size, size_of(picture))
    matrix = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
    return to_array(blur(small, 0.7) - blur(small, 5))[..., 0], matrix
