"""Lists of pairs to verify: LFW's pairs.txt, or a table of two files and a label."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from lineament.errors import InputError
from lineament.evaluation.subjects import Subject
from lineament.files.pictures import reading

type _Entry = tuple[str, str, bool]

_VERDICTS = dict.fromkeys(("same", "genuine", "match", "mated"), True)
_VERDICTS |= dict.fromkeys(("different", "impostor", "mismatch"), False)
_LABELS = _VERDICTS | dict.fromkeys(("1", "true", "yes"), True)
_LABELS |= dict.fromkeys(("0", "-1", "false", "no"), False)
_PROBE = {"probe", "query", "test"}
_REFERENCE = {"reference", "ref", "gallery", "enrol", "enroll", "enrolment", "enrollment"}
_FIRST, _SECOND = {"1", "a", "first", "left"}, {"2", "b", "second", "right"}
_SAME = {"label", "same", "issame", "mated", "match", "genuine", "target", "truth"}
_NOT_SAME = {"different", "impostor", "imposter", "mismatch", "nonmated", "non", "not"}
_FORMS = (
    "expected 'name 1 2', 'name 1 other 2' or 'a.jpg b.jpg 1', "
    "or a header that names the columns probe, reference and label"
)


@dataclass(frozen=True)
class Pair:
    probe: Subject
    reference: Subject
    mated: bool


@dataclass(frozen=True)
class _Columns:
    separator: str
    probe: int
    reference: int
    label: int
    is_negated: bool

    def entry(self, line: str) -> _Entry:
        cells = dict(enumerate(_cells(line, self.separator)))
        probe, reference, label = (cells.get(n) for n in (self.probe, self.reference, self.label))
        if not (probe and reference and label):
            raise InputError("expected a probe, a reference and a label, as in the header")
        mated = _label(label)
        if mated is None:
            raise InputError(f"expected 1 or 0 as the label, but it is {label}")
        return probe, reference, mated != (self.is_negated and label.lower() not in _VERDICTS)


def read_pairs(path: Path, subjects: list[Subject]) -> list[Pair]:
    """Titles and a header may come first. Without a header, the first of a pair is the probe."""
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
        rows = [(number, line) for number, line in enumerate(lines, 1) if any(_cells(line))]
    start = next((n for n, (_, line) in enumerate(rows) if _is_pair(line, named)), len(rows))
    # Every line below a header is a pair, even one whose pictures are all unknown.
    start = max((n + 1 for n in range(start) if _is_header(_filled(rows[n][1]))), default=start)
    if start == len(rows):
        raise InputError(f"{path} lists no pairs of these pictures; {_FORMS}")

    def subject_called(name: str) -> Subject:
        if len(found := named.get(name, [])) != 1:
            raise InputError(
                f"{'several pictures are' if found else 'no picture is'} called {name}"
            )
        return found[0]

    pairs, number = [], rows[max(start - 1, 0)][0]
    try:
        body = [line for _, line in rows[start:]]
        header = rows[start - 1][1] if start else None
        columns = _columns(header, body, named) if header else None
        for number, line in rows[start:]:  # noqa: B007 (the message below names it)
            if line == header:  # Lists that were joined repeat it.
                continue
            entry = columns.entry(line) if columns else _entry(_filled(line), named)
            if entry is None:
                raise InputError(_FORMS)
            pairs.append(Pair(subject_called(entry[0]), subject_called(entry[1]), entry[2]))
    except InputError as error:
        raise InputError(f"{path}, line {number}: {error}") from error
    return pairs


def _separator(line: str) -> str:
    bare = re.sub(r'"[^"]*"', "", line.strip())
    return next((mark for mark in "\t;,|" if mark in bare), " ")


def _cells(line: str, separator: str | None = None) -> list[str]:
    separator = separator or _separator(line)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().replace("\\", "/") for cell in cells]


def _filled(line: str) -> list[str]:
    return [cell for cell in _cells(line) if cell]


def _label(cell: str) -> bool | None:
    """NumPy writes 1 as 1.000e+00."""
    return _LABELS.get(re.sub(r"[.,]0+(e\+?0+)?$", "", cell.lower()))


def _is_pair(line: str, known: Container[str]) -> bool:
    """Whether a line is meant as a pair, right or wrong, and so is no title or header."""
    cells = _filled(line)
    pictures = sum(cell in known for cell in cells)
    if entry := _entry(cells, known):
        in_words = all(name.isalpha() for name in entry[:2]) or _is_header(cells)
        return all(name in known for name in entry[:2]) or not in_words
    if len(cells) <= 2 and all(cell.isdecimal() for cell in cells):  # LFW's counts.
        return False
    return pictures >= 2 or any(cell in known and "." in cell for cell in cells)


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _is_header(cells: list[str]) -> bool:
    """Whether three of the cells head the two pictures and the label."""
    headings = [_words(cell) for cell in cells if "." not in cell and not cell[0].isdigit()]
    roles = (_PROBE | _FIRST, _REFERENCE | _SECOND, _SAME | _NOT_SAME)
    return any(
        all(words & role for words, role in zip(three, roles, strict=True))
        for three in itertools.permutations([h for h in headings if h & set().union(*roles)], 3)
    )


def _columns(header: str, body: list[str], known: Container[str]) -> _Columns | None:
    """None where the line above the pairs is a title, or heads LFW's form."""
    separator = _separator(header)
    headings = [_words(cell) for cell in _cells(header, separator)]
    rows = [dict(enumerate(_cells(line, separator))) for line in body]
    places = range(len(headings))

    def headed(words: set[str], among: Iterable[int]) -> list[int]:
        return [n for n in among if headings[n] & words]

    def mostly(holds: Callable[[str], bool]) -> list[int]:
        return [n for n in places if 2 * sum(holds(row.get(n, "")) for row in rows) >= len(rows)]

    pictures = mostly(lambda cell: cell in known and _label(cell) is None)
    labels = mostly(lambda cell: _label(cell) is not None)
    labels = headed(_SAME | _NOT_SAME, labels) or (labels if len(headings) == 3 else [])
    probes = headed(_PROBE, pictures) or headed(_PROBE, places)
    references = headed(_REFERENCE, pictures) or headed(_REFERENCE, places)
    if len(probes) == len(references) == 1 and probes != references:
        order = probes + references
    elif len(pictures) == 2:
        roles = ((_PROBE, -2), (_REFERENCE, 2), (_FIRST, -1), (_SECOND, 1))
        order = sorted(pictures, key=lambda n: sum(r for words, r in roles if headings[n] & words))
    elif len(pictures) > 2 and labels:
        raise InputError("several columns name pictures; head two of them probe and reference")
    else:
        return None
    if len(labels) != 1:
        if len(headings) == len(rows[0]) and probes + references:
            raise InputError("expected one column of 1 and 0, headed label")
        return None
    return _Columns(separator, order[0], order[1], labels[0], bool(headed(_NOT_SAME, labels)))


def _entry(cells: list[str], known: Container[str]) -> _Entry | None:
    def lfw(person: str, number: str) -> str:
        return f"{person}_{int(number):04}"

    match cells:
        case [person, a, b] if a.isdecimal() and b.isdecimal() and person not in known:
            return lfw(person, a), lfw(person, b), True
        case [person, a, other, b] if a.isdecimal() and b.isdecimal() and other not in known:
            return lfw(person, a), lfw(other, b), False
        case [first, second, label] if (mated := _label(label)) is not None:
            return first, second, mated
        case [label, first, second] if (mated := _label(label)) is not None:
            return first, second, mated
    pictures = [cell for cell in cells if cell in known and _label(cell) is None]
    labels = [mated for cell in cells if (mated := _label(cell)) is not None]
    return (pictures[0], pictures[1], labels[0]) if (len(pictures), len(labels)) == (2, 1) else None
