"""The record: what went in, what was done, and how far each face can be trusted."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue, ValidationError

from lineament.errors import InputError
from lineament.options import Finder, Level

RECORD_VERSION = 1
Status = Literal["ok", "no_face", "psf_mismatch"]


class InputRecord(BaseModel):
    path: str | None = None
    """From the record's folder; None for a picture in memory."""
    sha256: str
    width: int
    height: int
    left_out_pixels: int = 0


class FaceRecord(BaseModel):
    file: str | None = None
    level: Level
    detail: float
    landmarks: list[tuple[float, float]]
    square: list[tuple[float, float]]
    score: float
    measured_ipd: float
    reliable: bool
    residual: float


class SceneRecord(BaseModel):
    file: str | None = None
    level: Level
    scale: int


class Record(BaseModel):
    """See docs/formats.md."""

    version: int
    software: str
    input: InputRecord
    settings: dict[str, JsonValue]
    models: dict[str, str]
    finder: Finder | None
    status: Status
    message: str
    faces: list[FaceRecord]
    scene: SceneRecord | None

    def files(self) -> list[str]:
        return [part.file for part in (*self.faces, self.scene) if part and part.file]


def read_record(path: str | Path) -> Record:
    try:
        record = Record.model_validate_json(Path(path).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(f"{path}: not a readable Lineament record") from error
    if record.version > RECORD_VERSION:
        raise InputError(f"{path}: written by a newer Lineament; upgrade to read it")
    return record
