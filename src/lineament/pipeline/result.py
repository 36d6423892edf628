"""What one input gives, and how it is written to a folder."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from PIL import Image

from lineament.errors import InputError
from lineament.files.atomic import alone_in, write_atomically
from lineament.files.listing import Input
from lineament.files.marks import CODES_SUFFIX, VIDEO_SUFFIX, mark, marked_input
from lineament.files.png import encode_png
from lineament.options import Level
from lineament.pipeline.convergence import plot_convergence
from lineament.pipeline.naming import Names, as_text, path_in_record
from lineament.pipeline.record import FaceRecord, Record, Status, read_record


@dataclass(frozen=True, eq=False)
class Output:
    """A picture that knows which level of detail it holds."""

    array: NDArray[np.uint8]
    """(H, W, 3), or 4 for a scene with alpha."""
    level: Level
    input_hash: str
    png: bytes = field(default=b"", repr=False, kw_only=True)

    @cached_property
    def image(self) -> Image.Image:
        """For Pillow. Pillow's own `save` drops the mark; this class's `save` keeps it."""
        return Image.fromarray(self.array)

    def encoded(self) -> Self:
        """With the slow part of `save` done."""
        return replace(self, png=encode_png(self.array, mark(self.level, self.input_hash)))

    def save(self, path: str | Path) -> None:
        """Write a PNG file whose metadata says what it holds."""
        if Path(path).suffix.lower() != ".png":
            raise InputError(
                f"{path}: results are PNG files, which carry their mark; end it in .png"
            )
        write_atomically(Path(path), self.png or self.encoded().png)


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


@dataclass(frozen=True, eq=False)
class Result:
    faces: list[Face]
    """The largest first."""
    scene: Output | None
    record: Record
    preview: NDArray[np.uint8]
    """The input, reduced; a lensless capture has its contrast stretched."""
    source: Path | None = None
    film: Callable[[Path], None] | None = None
    """Renders the restored video into a file, if one was asked for."""

    @property
    def status(self) -> Status:
        return self.record.status

    def encoded(self) -> Self:
        """With its pictures ready to be written."""
        faces = [
            replace(face.encoded(), extras={k: v.encoded() for k, v in face.extras.items()})
            for face in self.faces
        ]
        return replace(self, faces=faces, scene=self.scene and self.scene.encoded())

    def save(self, folder: str | Path, name: str | None = None) -> Path:
        """Write NAME.face1.png…, NAME.scene.png and NAME.json, and give the record's path.

        The name defaults to the input's, made longer if another input's result has it. A name
        that is given replaces the earlier result of that name. No other file is ever touched.
        """
        if name is None:
            item = Input(
                self.source or Path("picture"), Path(self.source.name if self.source else "picture")
            )
            with alone_in(Path(folder)):
                return self.save(
                    folder, Names(Path(folder), [item]).claim(item, self.record.input.sha256)
                )
        base = Path(folder, as_text(name))
        record_path = base.with_name(f"{base.name}.json")
        record = self.record.model_copy(deep=True)
        record.input.faults = [as_text(fault) for fault in record.input.faults]
        if self.source:
            record.input.path = path_in_record(self.source, record_path)
        outputs: dict[str, Callable[[Path], None]] = {}
        for number, (face, entry) in enumerate(zip(self.faces, record.faces, strict=True), 1):
            entry.file = f"{base.name}.face{number}.png"
            outputs[entry.file] = face.save
            for kind, extra in face.extras.items():
                entry.extras[kind] = f"{base.name}.face{number}.{kind}.png"
                outputs[entry.extras[kind]] = extra.save
            if face.codes:
                entry.extras["codes"] = f"{base.name}.face{number}{CODES_SUFFIX}"
                notes = mark(face.level, face.input_hash) | {"version": str(record.version)}
                content = safetensors.numpy.save(face.codes, notes)
                outputs[entry.extras["codes"]] = partial(write_atomically, content=content)
        if self.scene and record.scene:
            record.scene.file = f"{base.name}.scene.png"
            outputs[record.scene.file] = self.scene.save
        if self.film and record.video:
            record.video.file = f"{base.name}{VIDEO_SUFFIX}"
            outputs[record.video.file] = self.film
        if (solved := record.solution) and solved.changes and record.settings.get("plot"):
            solved.file = f"{base.name}.convergence.png"
            outputs[solved.file] = partial(
                plot_convergence, solved.changes, solved.solver, record.input.sha256
            )

        listed = read_record(record_path).files() if record_path.exists() else []
        for path in map(base.with_name, outputs):
            held = marked_input(path)
            if path.exists() and held != record.input.sha256 and not (held and path.name in listed):
                raise InputError(f"{path} is in the way, and is no result of this input")
        # The old result goes first and the new record last, so no run leaves a mix of the two.
        for path in (base.parent / Path(file).name for file in listed):
            if marked_input(path):
                path.unlink(missing_ok=True)
        record_path.unlink(missing_ok=True)
        for file, write in outputs.items():
            write(base.with_name(file))
        write_atomically(record_path, record.model_dump_json(indent=2).encode())
        return record_path
