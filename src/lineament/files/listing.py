"""From the paths that a user names to the files that are meant."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from lineament.files.marks import marked_input


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PICTURES = _suffixes("jpg jpeg jpe jfif png tif tiff webp bmp pgm ppm pnm gif heic heif avif jp2")
VIDEOS = _suffixes("mp4 m4v mov mkv webm avi mpg mpeg ts mts m2ts flv wmv asf ogv 3gp h264 264 y4m")
CAPTURES = PICTURES | _suffixes("npy npz mat dng")


@dataclass(frozen=True)
class Input:
    path: Path
    relative: Path
    """Its place within the folder that was named; for a file named directly, its name."""


@dataclass
class Listing:
    inputs: list[Input] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)


def is_video(path: Path) -> bool:
    """A file with a video's extension, or an animated GIF."""
    with contextlib.suppress(Exception), Image.open(path, formats=("GIF",)) as image:
        return getattr(image, "is_animated", False)
    return path.suffix.lower() in VIDEOS


def list_inputs(
    paths: Iterable[Path], suffixes: frozenset[str] = PICTURES, leave_out: Iterable[Path] = ()
) -> Listing:
    """Files as named, and folders searched to any depth; each file once.

    Within folders, hidden files, other kinds of file, `leave_out` and Lineament's own results are
    skipped.
    """
    listing, seen = Listing(), set()
    unwanted = {path.resolve() for path in leave_out}
    for named in paths:
        is_folder = named.is_dir()
        for path in list_files(named) if is_folder else [named]:
            relative = path.relative_to(named) if is_folder else Path(path.name)
            if is_folder and (
                path.suffix.lower() not in suffixes
                or any(part.startswith(".") for part in relative.parts)
                or path.resolve() in unwanted
                or marked_input(path)
            ):
                listing.skipped.append(path)
            elif path.resolve() not in seen:
                seen.add(path.resolve())
                listing.inputs.append(Input(path, relative))
    return listing


def list_files(folder: Path) -> list[Path]:
    return sorted((path for path in folder.rglob("*") if not path.is_dir()), key=_in_order)


def _in_order(path: Path) -> str:
    """Sorts frame2 before frame10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())
