"""The pictures under test: whom each shows, and its face in FFHQ framing."""

import contextlib
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lineament.errors import InputError
from lineament.faces.alignment import Square, crop
from lineament.faces.finder import FaceFinder
from lineament.files.listing import PICTURES, Input, list_inputs
from lineament.files.pictures import read_picture
from lineament.networks.refiner import SIZE
from lineament.pixels import Size, size_of, to_rgb
from lineament.problems.problem import FULL

Template = NDArray[np.float32]
_SAMPLE = 12


@dataclass(frozen=True)
class Subject:
    path: Path
    file: str
    """Its place within its folder."""
    person: str
    set: str = ""


def list_subjects(
    folder: Path,
    name: str,
    template: Callable[[Path], Template],
    suffixes: frozenset[str] = PICTURES,
    leave_out: Iterable[Path] = (),
) -> list[Subject]:
    """A picture's person is the folder that it is in, if it is in one; else its file's name.

    Where names recur from folder to folder, the folders may be sessions, as `neutral` and
    `smiling` are. Then whichever of the two joins the more alike faces is the person.
    """
    items = list_inputs([folder], suffixes, leave_out).inputs
    if not items:
        raise InputError(f"no pictures in {folder}")
    person = _by_folder
    if (by_name := _likeness(items, _by_name, template)) is not None:
        by_folder = _likeness(items, _by_folder, template)
        person = _by_name if by_folder is not None and by_name > by_folder + 0.15 else _by_folder
    return [Subject(item.path, item.relative.as_posix(), person(item), name) for item in items]


def _by_name(item: Input) -> str:
    return item.path.stem


def _by_folder(item: Input) -> str:
    return item.relative.parts[0] if item.relative.parts[1:] else item.path.stem


def _likeness(
    items: list[Input], key: Callable[[Input], str], template: Callable[[Path], Template]
) -> float | None:
    """The mean cosine of a few pairs that share a key."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item.path)
    pairs = (pair for group in groups.values() for pair in itertools.pairwise(group))
    cosines = []
    for first, second in itertools.islice(pairs, _SAMPLE):
        with contextlib.suppress(InputError):
            cosines.append(float(template(first) @ template(second)))
    return statistics.fmean(cosines) if cosines else None


def read_framed(path: Path, finder: FaceFinder | None) -> Tensor:
    """A picture that is FFHQ-framed already comes as it is; with no finder, each must be."""
    picture = to_rgb(read_picture(path).pixels)
    size = size_of(picture)
    is_square = size[0] == size[1]
    if finder and not (is_square and _fills(finder.glance(picture).square, size)):
        if squares := [face.square for face in finder.survey(picture)]:
            square = squares[main_face(squares, size)]
            if not (is_square and _fills(square, size)):
                return crop(picture, square, FULL if square.side >= FULL else SIZE)
        elif not is_square:
            raise InputError(f"{path}: no face was found")
    if not is_square:
        raise InputError(f"{path}: an FFHQ-framed face is square")
    return picture


def main_face(squares: list[Square], size: Size) -> int:
    """Which is the large one in the middle."""
    centre = Square.whole(size).centre
    return int(np.argmin([(abs(f.centre - centre) + 0.1 * max(size)) / f.side for f in squares]))


def _fills(square: Square, size: Size) -> bool:
    whole = Square.whole(size)
    shift, change = (square.centre - whole.centre) / whole.side, square.across / whole.across - 1
    return abs(shift) < 0.08 and abs(change) < 0.18
