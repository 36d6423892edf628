"""What one input gives."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lineament.files.atomic import alone_in, hidden_path
from lineament.files.listing import Input
from lineament.files.marks import VIDEO_SUFFIX
from lineament.pipeline.naming import Names, as_text
from lineament.pipeline.outputs import Face, Output
from lineament.pipeline.record import Record, Status
from lineament.pipeline.saving import save_files


@dataclass(frozen=True, eq=False)
class Result:
    faces: list[Face]
    """The largest first."""
    scene: Output | None
    record: Record
    preview: NDArray[np.uint8]
    """The input, reduced; a lensless capture has its contrast stretched."""
    source: Path | None = None
    write_video: Callable[[Path], dict[str, str]] | None = None
    """Renders the restored video into a file, if one was asked for; gives the models it used."""
    light: NDArray[np.float32] | None = None
    """(h, w, bands): a lensless scene in linear light, as it was solved, with white at 1."""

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

        The name defaults to the input's, made longer if another input's result has it. The earlier
        result of that name stays until this one is whole, and is then replaced; but boxed faces
        are added to what is there. No other file is ever touched.
        """
        if name is not None:
            return self.save_as(Path(folder), lambda: as_text(name))
        source = self.source or Path("picture")
        item = Input(source, Path(source.name))
        names = Names(Path(folder), [item], bool(self.record.settings["box"]))
        return self.save_as(Path(folder), lambda: names.claim(item, self.record.input.sha256))

    def save_as(self, folder: Path, choose_name: Callable[[], str]) -> Path:
        """The slow work comes first, so that other runs wait only while files are written."""
        ready, record, video = self.encoded(), self.record.model_copy(deep=True), None
        with contextlib.ExitStack() as stack:
            if self.write_video:
                meant = folder / f"{self.source and self.source.stem}{VIDEO_SUFFIX}"
                video = stack.enter_context(hidden_path(folder, meant))
                record.models |= self.write_video(video)
            with alone_in(folder):
                base = folder / choose_name()
                return save_files(
                    base, record, ready.faces, ready.scene, video, self.light, self.source
                )
