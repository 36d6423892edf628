"""Lists of pairs to verify: LFW's pairs.txt, or two files and a label on each line."""

import csv
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from lineament.errors import InputError
from lineament.evaluation.subjects import Subject
from lineament.files.pictures import reading

_LABELS = dict.fromkeys(("1", "1.0", "true", "same", "yes"), True)
_LABELS |= dict.fromkeys(("0", "0.0", "-1", "-1.0", "false", "different", "no"), False)


@dataclass(frozen=True)
class Pair:
    probe: Subject
    reference: Subject
    mated: bool


def read_pairs(path: Path, subjects: list[Subject]) -> list[Pair]:
    """Lines are `name 1 2`, `name 1 other 2` or `a.jpg b.jpg 1`; the first may be a heading."""
    named = defaultdict(list)
    for subject in subjects:
        file = PurePosixPath(subject.file)
        for name in {subject.file, file.name, str(file.with_suffix("")), file.stem}:
            named[normalize("NFC", name)].append(subject)
    with reading(path):
        try:
            lines = normalize("NFC", path.read_text("utf-8-sig")).splitlines()
        except UnicodeDecodeError as error:
            raise InputError("not UTF-8 text; save it as that") from error
    rows = [(number, _cells(line)) for number, line in enumerate(lines, 1)]
    rows = [(number, cells) for number, cells in rows if cells and not cells[0].startswith("sep=")]
    pairs = []
    for number, cells in rows:
        entry = _entry(cells, named)
        is_words = cells[0] not in named and all(cell.isalpha() for cell in cells)
        if number == rows[0][0] and (entry is None or is_words):
            continue
        if entry is None:
            forms = "'name 1 2', 'name 1 other 2' or 'a.jpg b.jpg 1'"
            raise InputError(f"{path}, line {number}: expected {forms}")
        *names, mated = entry
        for name in names:
            if len(named[name]) != 1:
                count = "several pictures are" if named[name] else "no picture is"
                raise InputError(f"{path}, line {number}: {count} called {name}")
        pairs.append(Pair(named[entry[0]][0], named[entry[1]][0], mated))
    if not pairs:
        raise InputError(f"{path} lists no pairs")
    return pairs


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().replace("\\", "/") for cell in cells if cell.strip()]


def _entry(cells: list[str], known: Container[str]) -> tuple[str, str, bool] | None:
    def lfw(person: str, number: str) -> str:
        return f"{person}_{int(number):04}"

    match cells:
        case [person, a, b] if a.isdecimal() and b.isdecimal() and person not in known:
            return lfw(person, a), lfw(person, b), True
        case [person, a, other, b] if a.isdecimal() and b.isdecimal():
            return lfw(person, a), lfw(other, b), False
        case [first, second, label] if label.lower() in _LABELS:
            return first, second, _LABELS[label.lower()]
        case [label, first, second] if label.lower() in _LABELS:
            return first, second, _LABELS[label.lower()]
    return None
