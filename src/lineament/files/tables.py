"""CSV files that a spreadsheet opens as they were meant."""

import csv
from collections.abc import Iterable
from pathlib import Path

from lineament.files.atomic import replacing


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> Path:
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as stream,
    ):
        csv.writer(stream).writerows(map(_as_text, row) for row in rows)
    return path


def _as_text(cell: object) -> object:
    """A name that a spreadsheet would run as a formula gets an apostrophe."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell
