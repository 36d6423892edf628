"""Writing what a camera would record of some pictures, without overwriting anything else."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from lineament.cameras.distant import BurstCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.conditions import Camera, condition, read_mask
from lineament.files.arrays import encode_npy
from lineament.files.atomic import write_atomically
from lineament.files.listing import Input
from lineament.files.pictures import read_face, read_picture
from lineament.files.png import encode_png
from lineament.networks.refiner import SIZE
from lineament.pixels import fit, size_of, to_array, to_bytes, to_rgb


@dataclass(frozen=True)
class Simulation:
    camera: Camera
    """A distant camera's size is that of the picture's longer side."""
    aligned: bool = False
    """Start from the face at 256×256, as the benchmark does."""

    @classmethod
    def of_condition(cls, name: str, mask: Path | None) -> Self:
        return cls(condition(name, read_mask(mask)), aligned=True)

    @property
    def lensless(self) -> bool:
        return isinstance(self.camera, LenslessCamera)

    def targets(self, items: list[Input], folder: Path) -> list[tuple[Input, Path]]:
        """Each input's file: its stem, or, where stems clash, its extension and folder too."""
        stems = Counter(item.path.stem.casefold() for item in items)
        suffix = ".npy" if self.lensless else "" if isinstance(self.camera, BurstCamera) else ".png"
        names = [i.path.stem if stems[i.path.stem.casefold()] == 1 else i.relative for i in items]
        return [(item, folder / f"{name}{suffix}") for item, name in zip(items, names, strict=True)]

    def record(self, source: Path, target: Path, seed: int) -> None:
        scene = at_size(read_face(source), SIZE) if self.aligned else read_picture(source).pixels
        # Each picture has its own noise, whatever else is in the run.
        rng = np.random.default_rng([seed, zlib.crc32(to_bytes(scene).tobytes())])
        if isinstance(self.camera, LenslessCamera):
            capture = self.camera.capture(fit(scene, self.camera.scene_size), rng)
            _write_new(target, encode_npy(to_array(capture)))
        elif isinstance(self.camera, BurstCamera):
            for number, frame in enumerate(self.camera.capture(scene, rng)):
                _write_new(target / f"{target.name}-{number:02}.png", _png(frame))
        else:
            shrink = self.camera.size[0] / max(size_of(scene))
            height, width = (max(round(length * shrink), 1) for length in size_of(scene))
            picture = replace(self.camera, size=(height, width)).capture(scene, rng)
            _write_new(target, _png(picture))

    def save_mask(self, folder: Path) -> Path:
        assert isinstance(self.camera, LenslessCamera)
        _write_new(folder / "mask.png", _png(self.camera.optics.psf / self.camera.optics.psf.max()))
        return folder / "mask.png"


def _png(picture: Tensor) -> bytes:
    return encode_png(to_bytes(to_rgb(picture)), {})


def _write_new(path: Path, content: bytes) -> None:
    """A simulated capture looks like a real one, so nothing says that a file may be replaced."""
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} already holds something else; choose another folder")
    write_atomically(path, content)
