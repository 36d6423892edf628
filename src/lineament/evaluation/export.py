"""An evaluation's files: evaluation.json, and every score as CSV."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from lineament.errors import InputError
from lineament.evaluation.recognition import Comparisons
from lineament.evaluation.run import Evaluation
from lineament.files.atomic import write_atomically
from lineament.files.tables import write_csv
from lineament.pipeline.record import SOFTWARE

EVALUATION_VERSION = 1
RECORD = "evaluation.json"
_KEY = "set", "condition", "method"
_BANDS = "sharpness_fine", "sharpness_middle", "sharpness_coarse"
_TABLES = "summary", "scores", "recognition", "fifths", "verdicts", "comparisons*"
_PLOTS = (
    "roc",
    "ranks",
    "calibration",
    "figure1",
    "figure3",
    "figure4",
    "distance",
    "example",
    "masks",
)


def claim(folder: Path) -> list[Path]:
    """The earlier evaluation's files, which this one replaces. Anyone else's stop it at once."""
    try:
        earlier = json.loads((folder / RECORD).read_bytes())
        is_ours = earlier["software"].startswith("lineament")
        listed = {RECORD, *earlier.get("files", [f"{name}.png" for name in _PLOTS[-3:]])}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        is_ours, listed = False, set()
    patterns = RECORD, *(f"{name}.csv" for name in _TABLES), *(f"{name}.png" for name in _PLOTS)
    held = [path for pattern in patterns for path in folder.glob(pattern)]
    for path in held:
        if not is_ours or path.name not in listed:
            raise InputError(f"{path} is in the way, and is from no evaluation; choose another -o")
    return held


def write_tables(
    evaluation: Evaluation, parts: dict[str, Sequence[Any]], folder: Path
) -> list[Path]:
    files = [write_csv(folder / f"{k}.csv", _flat(v)) for k, v in parts.items() if v]
    by_set = itertools.groupby(evaluation.comparisons(), lambda group: group.key[0])
    for number, (_, groups) in enumerate(by_set, 1):
        name = f"comparisons-{number}.csv" if evaluation.sets[1:] else "comparisons.csv"
        files.append(write_csv(folder / name, _cosines(groups)))
    return files


def write_record(
    evaluation: Evaluation, parts: dict[str, Sequence[Any]], files: list[Path], folder: Path
) -> Path:
    benchmark = evaluation.benchmark
    settings, own = benchmark.restorer.settings, benchmark.own
    judges = {"judge": benchmark.judge.sha256} | ({"recogniser": own.sha256} if own else {})
    content = {
        "version": EVALUATION_VERSION,
        "software": SOFTWARE,
        "settings": {
            "detail": settings.detail,
            "seed": settings.seed,
            "unaligned": benchmark.unaligned,
        },
        "models": evaluation.models | judges,
        "files": [file.name for file in files],
        "failures": evaluation.failures,
        **{name: [asdict(entry) for entry in entries] for name, entries in parts.items()},
    }
    write_atomically(folder / RECORD, json.dumps(content, indent=1).encode())
    return folder / RECORD


def _flat(entries: Sequence[Any]) -> Iterator[list[object]]:
    """Curves are left to the JSON file."""
    for index, entry in enumerate(entries):
        cells = {name: getattr(entry, name) for name in _KEY} | asdict(entry)
        if "sharpness" in cells:
            cells |= zip(_BANDS, cells.pop("sharpness") or [None] * 3, strict=True)
        if "lightness" in cells:
            cells |= zip(("darkest", "lightest"), cells.pop("lightness"), strict=True)
        cells = {name: cell for name, cell in cells.items() if not isinstance(cell, list)}
        if index == 0:
            yield list(cells)
        yield list(cells.values())


def _cosines(groups: Iterator[Comparisons]) -> Iterator[list[object]]:
    """A line for each listed pair; or for each probe, with a column for each reference."""
    for index, group in enumerate(groups):
        cosines = group.cosines.astype(float).round(5)
        if cosines.ndim == 1:
            if index == 0:
                yield [*_KEY, "probe", "reference", "mated", "cosine"]
            for probe, other, mated, cosine in zip(
                group.probes, group.references, group.is_mated, cosines.tolist(), strict=True
            ):
                yield [*group.key, probe.file, other.file, int(mated), cosine]
            continue
        if index == 0:
            columns = {other: place for place, other in enumerate(group.references)}
            yield [*_KEY, "probe", "person", *(other.file for other in columns)]
            yield [*[""] * 4, "person", *(other.person for other in columns)]
        kept = [(n, columns[other]) for n, other in enumerate(group.references) if other in columns]
        spread = np.full((len(cosines), len(columns)), np.nan)
        spread[:, [place for _, place in kept]] = cosines[:, [n for n, _ in kept]]
        for probe, line in zip(group.probes, spread.tolist(), strict=True):
            yield [*group.key, probe.file, probe.person, *(None if x != x else x for x in line)]
