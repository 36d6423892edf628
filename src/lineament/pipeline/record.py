"""The record: what went in, what was done, and how far each face can be trusted."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue, ValidationError

from lineament.errors import InputError
from lineament.faces.alignment import Square
from lineament.options import LEVELS, Finder, Level, Pointer, Reason

RECORD_VERSION = 2
SOFTWARE = f"lineament {version('lineament')}"
_LARGEST = 50_000_000
Status = Literal["ok", "no_face", "psf_mismatch"]
_REASONS: dict[Reason, str] = {
    "hidden": "it seems hidden on purpose",
    "no_face": "nothing there looks like a face",
    "pose": "the head is turned far away",
    "cut_off": "the picture's edge cuts it off",
    "covered": "it is partly covered, or hard to make out",
    "few_pixels": "too few pixels",
    "darkness": "too little light",
    "coding": "heavy compression",
    "blur": "too much blur or noise",
    "disagreement": "the result disagrees with the capture",
}


class InputRecord(BaseModel):
    path: str | None = None
    """From the record's folder; None for a picture in memory."""
    sha256: str
    width: int
    height: int
    frames: int = 1
    left_out_pixels: int = 0
    faults: list[str] = []
    """What could not be read of a burst or a video."""


class TrackRecord(BaseModel):
    first_frame: int
    last_frame: int
    start: float
    end: float
    sightings: int
    pose_frame: int
    times: list[float]


class RunRecord(BaseModel):
    """As the fields of these names in a `Record`."""

    software: str
    settings: dict[str, JsonValue]
    models: dict[str, str]


class CameraRecord(BaseModel):
    """What was undone in a photo. Lengths are in the input's pixels."""

    zoom: float | None = None
    interlaced: bool = False
    motion_length: float | None = None
    motion_angle: float | None = None
    motion_bend: float | None = None
    defocus_radius: float | None = None
    gain: float | None = None
    half_width: bool = False


class FaceRecord(BaseModel):
    file: str | None = None
    level: Level
    detail: float
    landmarks: list[tuple[float, float]]
    square: list[tuple[float, float]]
    score: float
    measured_ipd: float
    reliable: bool
    reasons: list[Reason] | None = None
    """Why it is not reliable. None if it was never judged: in version 1 only pixels counted."""
    residual: float
    camera: CameraRecord | None = None
    frames: list[int] | None = None
    track: TrackRecord | None = None
    extras: dict[str, str] = {}
    """The files of its stages, map and variants, by name."""
    box: Pointer | None = None
    """Where the user pointed at it."""
    made_with: RunRecord | None = None
    """If another run made it than the one that the record describes."""

    @property
    def verdict(self) -> str:
        if self.reasons is None:
            return "Not yet judged: restore it again for a verdict."
        return f"Not reliable: {in_words(self.reasons)}." if self.reasons else "Reliable."

    def framing(self) -> Square:
        """Its square in the scene, before that is enlarged."""
        stretch = 2 if self.camera and self.camera.half_width else 1
        return Square.from_corners([((x + 0.5) * stretch - 0.5, y) for x, y in self.square])

    @property
    def number(self) -> int:
        """In its file's name; 0 until it is saved."""
        found = re.search(r"\.face(\d{1,9})\.png$", self.file or "")
        return int(found[1]) if found else 0


class SceneRecord(BaseModel):
    file: str | None = None
    level: Level
    scale: int


class VideoRecord(SceneRecord):
    pass


class SolutionRecord(BaseModel):
    solver: str
    binning: int
    psf_scale: float
    psf_plane: int | None = None
    overfills: bool = False
    from_beyond: float = 0.0
    srgb: bool = False
    black_level: float = 0.0
    corner_gain: float = 1.0
    gain: float | None = None
    light: str | None = None
    """The file of the scene's light."""
    changes: list[float]
    file: str | None = None
    """The plot of `changes`."""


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
    video: VideoRecord | None = None
    solution: SolutionRecord | None = None
    remarks: list[str] = []
    """What the user should know, though nothing failed. The message ends with these."""
    missing_models: list[str] = []
    """Those that were wanted and could not be had. With them, the input is done again."""

    def files(self) -> list[str]:
        parts = *self.faces, self.scene, self.video, self.solution
        extras = [file for face in self.faces for file in face.extras.values()]
        light = [self.solution.light] if self.solution and self.solution.light else []
        return [part.file for part in parts if part and part.file] + extras + light


def highest(levels: list[Level]) -> Level:
    return max(levels, key=LEVELS.index, default="measured")


def count_faces(faces: list[FaceRecord]) -> str:
    text = "1 face" if len(faces) == 1 else f"{len(faces)} faces"
    weak = [face.reasons for face in faces if face.reasons]
    why = in_words([reason for reasons in weak for reason in reasons])
    return f"{text}, {len(weak)} not reliable ({why})" if weak else text


def in_words(reasons: list[Reason]) -> str:
    return "; ".join(text for reason, text in _REASONS.items() if reason in reasons)


def read_record(path: str | Path) -> Record:
    try:
        with Path(path).open("rb") as stream:  # Someone else's JSON may be of any size.
            record = Record.model_validate_json(stream.read(_LARGEST))
    except (OSError, ValidationError) as error:
        raise InputError(f"{path}: not a readable Lineament record") from error
    if record.version > RECORD_VERSION:
        raise InputError(f"{path}: written by a newer Lineament; upgrade to read it")
    return record
