"""The pictures of a result."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lineament.errors import InputError
from lineament.files.atomic import write_atomically
from lineament.files.marks import picture_mark
from lineament.files.png import encode_png
from lineament.options import Level
from lineament.pipeline.record import FaceRecord


@dataclass(frozen=True, eq=False)
class Output:
    """A picture that knows which level of detail it holds."""

    array: NDArray[np.uint8]
    """(H, W, 3), or 4 for a scene with alpha."""
    level: Level
    input_hash: str
    verdict: str = field(default="", kw_only=True)
    """On the face that it shows, in words."""
    png: bytes = field(default=b"", repr=False, kw_only=True)

    @cached_property
    def image(self) -> Image.Image:
        """For Pillow. Pillow's own `save` drops the mark; this class's `save` keeps it."""
        return Image.fromarray(self.array)

    def encoded(self) -> Self:
        """With the slow part of `save` done."""
        if self.png:
            return self
        text = picture_mark(self.level, self.input_hash, self.verdict)
        return replace(self, png=encode_png(self.array, text))

    def save(self, path: str | Path) -> None:
        """Write a PNG file whose metadata says what it holds."""
        if Path(path).suffix.lower() != ".png":
            raise InputError(
                f"{path}: results are PNG files, which carry their mark; end it in .png"
            )
        write_atomically(Path(path), self.encoded().png)


@dataclass(frozen=True, eq=False)
class Face(Output):
    """1024×1024, in FFHQ framing."""

    record: FaceRecord
    stages: dict[Level, NDArray[np.uint8]]
    """The face at each level up to its own, at the restorer's `stage_size`."""
    extras: dict[str, Output] = field(default_factory=dict)
    """The stages, map and variants that the settings ask for, by name."""
    codes: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    """With the template method's stages: `template`, `w` and `w_plus`."""

    @property
    def landmarks(self) -> NDArray[np.float64]:
        return np.array(self.record.landmarks)

    @property
    def measured_ipd(self) -> float:
        return self.record.measured_ipd

    @property
    def reliable(self) -> bool:
        return self.record.reliable

    @property
    def residual(self) -> float:
        return self.record.residual
