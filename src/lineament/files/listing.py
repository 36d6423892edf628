"""From the paths that a user names to the files that are meant."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lineament.files.png import read_mark

PICTURES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".tif",
        ".tiff",
        ".webp",
        ".bmp",
        ".pgm",
        ".ppm",
        ".pnm",
        ".gif",
        ".heic",
        ".heif",
        ".avif",
        ".jp2",
    ]
)
CAPTURES = PICTURES | {".npy", ".npz"}


@dataclass(frozen=True)
class Input:
    path: Path
    relative: Path
    """Its place within the folder that was named; for a file named directly, its name."""


@dataclass
class Listing:
    inputs: list[Input] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)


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
        for path in sorted(p for p in named.rglob("*") if not p.is_dir()) if is_folder else [named]:
            relative = path.relative_to(named) if is_folder else Path(path.name)
            if is_folder and (
                path.suffix.lower() not in suffixes
                or any(part.startswith(".") for part in relative.parts)
                or path.resolve() in unwanted
                or read_mark(path)
            ):
                listing.skipped.append(path)
            elif path.resolve() not in seen:
                seen.add(path.resolve())
                listing.inputs.append(Input(path, relative))
    return listing
