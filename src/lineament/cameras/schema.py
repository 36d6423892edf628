"""The fields of a camera file, and reading and writing its text. See docs/formats.md."""

import difflib
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from lineament.errors import InputError, SettingsError
from lineament.files.atomic import write_atomically
from lineament.files.pictures import reading
from lineament.options import Bayer, Boundary, Curve, Solver, Transfer

CAMERA_VERSION = 1
FILE_FIELDS = (
    ("psf", "file"),
    ("separable", "left"),
    ("separable", "right"),
    ("separable", "flatcam"),
    ("sensor", "dark"),
    ("sensor", "flat"),
    ("scene", "shading"),
)
_LARGEST_FILE = 100_000
Positive = Annotated[float, Field(gt=0)]
Length = Annotated[int, Field(ge=8, le=20_000)]
_CHOICES = {
    c.lower(): c for kind in (Bayer, Boundary, Curve, Solver, Transfer) for c in get_args(kind)
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_it(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        tidy = {}
        for typed, value in table.items():
            key = typed.lower().replace("-", "_")
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key, cls.model_fields, 1)
                hint = (
                    f"did you mean {near[0]}?"
                    if near
                    else f"the fields are {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"there is no field {typed!r}; {hint}")
            if key in tidy:
                raise ValueError(f"{key} is given twice")
            is_choice = key in ("bayer", "boundary", "curve", "solver", "transfer") and isinstance(
                value, str
            )
            tidy[key] = _CHOICES.get(value.lower(), value) if is_choice else value
        return tidy


class SensorTable(_Table):
    size: tuple[Length, Length] | None = None
    black_level: Annotated[float, Field(ge=0)] | None = None
    white_level: Positive | None = None
    bayer: Bayer | None = None
    balance: tuple[Positive, Positive, Positive] | None = None
    dark: str | None = None
    curve: Curve | None = None
    corner_gain: Annotated[float, Field(ge=0.1, le=10)] | None = None
    flat: str | None = None
    format: str | None = None
    electrons: Positive | None = None
    read_noise: Annotated[float, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="after")
    def _levels_are_in_order(self) -> Self:
        if self.white_level is not None and self.white_level <= (self.black_level or 0):
            raise ValueError("white_level must be above black_level")
        if self.flat and self.corner_gain:
            raise ValueError("give flat or corner_gain, not both")
        return self


class PsfTable(_Table):
    file: str
    raw: bool = True
    scale: Annotated[float, Field(ge=0.05, le=20)] = 1.0
    overfills: bool | None = None
    refocus: bool | None = None
    plane: Annotated[int, Field(ge=0)] | None = None
    trusted: bool = False


class SeparableTable(_Table):
    left: str | None = None
    right: str | None = None
    flatcam: str | None = None
    angle: Annotated[float, Field(ge=-45, le=45)] | None = None

    @model_validator(mode="after")
    def _has_matrices(self) -> Self:
        if {bool(self.left), bool(self.right)} != {not self.flatcam}:
            raise ValueError("give left and right, or flatcam")
        return self


class SceneTable(_Table):
    turn: Literal[0, 90, 180, 270] = 0
    mirror: bool = False
    field: Annotated[float, Field(ge=0.05, le=1)] | None = None
    shading: str | None = None
    room: bool | None = None

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.room and self.field:
            raise ValueError("field keeps all light within it, so it excludes room")
        return self


class CameraFile(_Table):
    version: int
    boundary: Boundary = "cropped"
    transfer: Transfer = "linear"
    gain: Positive | None = None
    binning: Annotated[int, Field(ge=1, le=64)] | None = None
    solver: Solver | None = None
    refiner: str | None = None
    psf: PsfTable | None = None
    separable: SeparableTable | None = None
    sensor: SensorTable = SensorTable()
    scene: SceneTable = SceneTable()

    @model_validator(mode="after")
    def _has_one_kind_of_optics(self) -> Self:
        if (self.psf is None) == (self.separable is None):
            raise ValueError("give either a [psf] table or a [separable] table")
        return self


def read_camera_file(path: Path) -> CameraFile:
    with reading(path):
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError("too large for a camera file; is it a PSF? Then use --psf")
        try:
            # No field has a use for escapes, and "calib\new.tiff" means a folder, not a line feed.
            table = tomllib.loads(path.read_text("utf-8-sig").replace("\\", "/"))
        except UnicodeDecodeError as error:
            raise InputError("not UTF-8 text; save the camera file as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML: {error}") from error
        version = next((value for key, value in table.items() if key.lower() == "version"), None)
        if isinstance(version, int) and version > CAMERA_VERSION:
            raise InputError("written by a newer Lineament; upgrade to read it")
        return checked(table)


def checked(table: dict[str, Any]) -> CameraFile:
    try:
        return CameraFile.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{place}: {cause}" if place else cause) from error


def changed(file: CameraFile, changes: Mapping[str, object]) -> CameraFile:
    table = file.model_dump()
    for name, value in changes.items():
        section, _, key = name.rpartition(".")
        if section and not table.get(section):
            raise SettingsError(f"this camera has no [{section}] table, and so no {name}")
        if key in ("flat", "corner_gain"):
            table["sensor"] |= {"flat": None, "corner_gain": None}
        (table[section] if section else table)[key] = value
    try:
        return checked(table)
    except InputError as error:
        raise SettingsError(str(error)) from error


def relocated(file: CameraFile, move: Callable[[str], str]) -> CameraFile:
    """The same camera, with each path in it changed."""
    table = file.model_dump()
    for holder, key in [
        (table, "refiner"),
        *((table[section], key) for section, key in FILE_FIELDS),
    ]:
        if holder and holder[key]:
            holder[key] = move(holder[key])
    return checked(table)


def write_camera_file(file: CameraFile, path: Path) -> None:
    write_atomically(path, tomli_w.dumps(file.model_dump(exclude_defaults=True)).encode())
