"""From the paths that a user names to the files that are meant."""

import heapq
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lineament.files.atomic import LOCK_NAME
from lineament.files.kinds import CAPTURES, PICTURES, VIDEOS
from lineament.files.marks import marked_input
from lineament.files.sniffing import is_video

__all__ = [
    "CAPTURES",
    "PICTURES",
    "VIDEOS",
    "Input",
    "Listing",
    "is_video",
    "list_files",
    "list_inputs",
]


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
    """Files as named, and folders searched to any depth and through links; each file once.

    Within folders, hidden files, other kinds of file, `leave_out` and Lineament's own results are
    skipped. Where `suffixes` include `VIDEOS`, a video is taken whatever its name.
    """
    listing, seen = Listing(), set()
    unwanted = {_real(path) for path in leave_out}
    any_video = suffixes >= VIDEOS
    for named in paths:
        is_folder = named.is_dir()
        files, unsearched = _search(named) if is_folder else ([named], [])
        listing.skipped += unsearched
        for path in files:
            relative = path.relative_to(named) if is_folder else Path(path.name)
            real = _real(path)
            if is_folder and (
                _is_hidden(relative)
                or real in unwanted
                or not (path.suffix.lower() in suffixes or (any_video and is_video(path)))
                or marked_input(path)
            ):
                listing.skipped.append(path)
            elif real not in seen:
                seen.add(real)
                listing.inputs.append(Input(path, relative))
    return listing


def list_files(folder: Path) -> list[Path]:
    return _search(folder)[0]


def _search(top: Path) -> tuple[list[Path], list[Path]]:
    """The files below a folder; and the folders that cannot be read, or are links to above it."""
    files, unsearched, seen, above = [], [], set(), _real(top).parents
    # A folder that can be reached in several ways keeps its plainest name: not hidden, not linked.
    waiting = [(False, 0, top)]
    while waiting:
        _, links, folder = heapq.heappop(waiting)
        real = _real(folder)
        if real in seen:
            continue
        seen.add(real)
        if real in above or not os.access(folder, os.R_OK | os.X_OK):
            unsearched.append(folder)
            continue
        for path in folder.iterdir():
            if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a link into a locked folder)
                hidden = _is_hidden(path.relative_to(top))
                heapq.heappush(waiting, (hidden, links + path.is_symlink(), path))
            elif path.name != LOCK_NAME:
                files.append(path)
    return sorted(files, key=_in_order), unsearched


def _real(path: Path) -> Path:
    """`Path.resolve` raises for a link to itself."""
    return Path(os.path.realpath(path))


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") for part in relative.parts)


def _in_order(path: Path) -> str:
    """Sorts frame2 before frame10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())
