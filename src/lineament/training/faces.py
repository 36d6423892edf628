"""The training faces, in memory, from a folder or from one packed file."""

import contextlib
import io
import json
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from lineament.errors import InputError
from lineament.faces.alignment import Points, Square, mirror_points
from lineament.files.atomic import write_atomically
from lineament.files.listing import list_inputs
from lineament.files.pictures import read_face, reading
from lineament.networks.refiner import SIZE
from lineament.networks.yunet import YuNet
from lineament.pixels import from_array, resize, to_bytes
from lineament.training.variation import Rng, pick

Track = Callable[[Any, str], Iterable[Any]]
"""Shows progress through some items, under a title."""

PACK_VERSION = 1
_FRAMED = Square.whole((SIZE, SIZE)).points()


def quietly(items: Any, title: str) -> Iterable[Any]:
    return iter(items)


@dataclass(frozen=True, eq=False)
class FaceSet:
    """FFHQ-framed faces."""

    pictures: NDArray[np.uint8]
    """(N, 256, 256, 3)"""
    points: NDArray[np.float64] | None = None
    """(N, 5, 2), model-labelled by YuNet. Only the landmark network needs them."""

    def draw(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, Points]:
        """A random face and its points, mirrored half the time."""
        index = pick(len(self.pictures), rng, held_out)
        picture, points = (
            self.pictures[index],
            _FRAMED if self.points is None else self.points[index],
        )
        if rng.random() < 0.5:
            picture, points = picture[:, ::-1], mirror_points(points, SIZE)
        return from_array(picture), points

    def fingerprint(self) -> list[float]:
        """Their number, and the mean colours of a few: packing them changes these but little."""
        few = self.pictures[np.linspace(0, len(self.pictures) - 1, 32).astype(int)]
        return [100.0 * len(self.pictures), *few.mean((1, 2)).round(1).ravel().tolist()]

    def labelled(self, detector: YuNet, track: Track = quietly) -> "FaceSet":
        points = [_label(picture, detector) for picture in track(self.pictures, "Labelling")]
        return replace(self, points=np.stack(points))


def load_faces(source: Path, track: Track = quietly) -> FaceSet:
    if not source.is_dir():
        return _unpack(source, track)
    items = list_inputs([source]).inputs
    if len(items) < 2:
        raise InputError(f"{source}: training needs a folder of FFHQ-framed faces")
    pictures = np.empty((len(items), SIZE, SIZE, 3), np.uint8)
    for index, item in enumerate(track(items, "Reading faces")):
        pictures[index] = to_bytes(resize(read_face(item.path), (SIZE, SIZE)))
    return FaceSet(pictures)


def pack_faces(faces: FaceSet, target: Path, megabytes: float, track: Track = quietly) -> int:
    """Write a zip file of about this size; gives the WebP quality that allowed it."""

    def encode(picture: NDArray[np.uint8], quality: int) -> bytes:
        stream = io.BytesIO()
        Image.fromarray(picture).save(stream, "WEBP", quality=quality)
        return stream.getvalue()

    probe = faces.pictures[:: max(len(faces.pictures) // 64, 1)]
    allowance = megabytes * 1e6 / len(faces.pictures) - 200  # Less a zip entry and five points.
    for quality in range(95, 0, -5):
        if np.mean([len(encode(picture, quality)) for picture in probe]) <= allowance:
            break
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        points = None if faces.points is None else faces.points.round(2).tolist()
        index = {"version": PACK_VERSION, "count": len(faces.pictures), "points": points}
        archive.writestr("index.json", json.dumps(index), zipfile.ZIP_DEFLATED)
        for number, picture in enumerate(track(faces.pictures, "Packing")):
            archive.writestr(f"{number}.webp", encode(picture, quality))
    write_atomically(target, stream.getvalue())
    return quality


def is_pack(path: Path) -> bool:
    with (
        contextlib.suppress(zipfile.BadZipFile, KeyError, TypeError, ValueError),
        zipfile.ZipFile(path) as held,
    ):
        return {*json.loads(held.read("index.json"))} >= {"version", "count", "points"}
    return False


def _unpack(source: Path, track: Track) -> FaceSet:
    with reading(source), zipfile.ZipFile(source) as archive:
        if not is_pack(source):
            raise InputError("not a file from 'lineament train pack'")
        index = json.loads(archive.read("index.json"))
        if index["version"] > PACK_VERSION:
            raise InputError("written by a newer Lineament; upgrade to read it")
        pictures = np.empty((index["count"], SIZE, SIZE, 3), np.uint8)
        for number in track(range(index["count"]), "Reading faces"):
            pictures[number] = Image.open(archive.open(f"{number}.webp"), formats=("WEBP",))
    return FaceSet(pictures, index["points"] and np.array(index["points"]))


def _label(picture: NDArray[np.uint8], detector: YuNet) -> Points:
    """YuNet's points for the central face, averaged over sizes and mirror images."""
    votes = []
    for size, mirrored in ((128, False), (128, True), (192, False), (192, True)):
        view = resize(from_array(picture), (size, size))
        for _, points in detector.detect(view.flip(2) if mirrored else view):
            points = (points + 0.5) * SIZE / size - 0.5
            points = mirror_points(points, SIZE) if mirrored else points
            if np.abs(points - _FRAMED).mean() < 0.1 * SIZE:
                votes.append(points)
                break
    return np.mean(votes or [_FRAMED], axis=0)
