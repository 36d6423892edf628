"""Means over faces, with their uncertainty."""

import json
import math
import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from lineament.evaluation.benchmark import Benchmark, Score
from lineament.files.atomic import write_atomically
from lineament.pipeline.assembly import SOFTWARE

EVALUATION_VERSION = 1


@dataclass(frozen=True)
class Row:
    condition: str
    method: str
    faces: int
    found: int
    identity: float
    identity_margin: float | None
    """Half the width of the mean's 95% confidence interval."""
    psnr: float
    rank1: float | None
    sharpness: list[float] | None
    look: float | None
    measured_ipd: float | None


def summarise(scores: list[Score]) -> list[Row]:
    groups: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for score in scores:
        groups[score.condition, score.method].append(score)
    return [_row(group) for group in groups.values()]


def columns(rows: list[Row]) -> dict[str, list[str]]:
    """The rows as text, by column; measures that were not taken are left out."""

    def number(value: float | None, digits: int) -> str:
        return "" if value is None else f"{value:.{digits}f}"

    table = {
        "Condition": [row.condition for row in rows],
        "Method": [row.method for row in rows],
        "Found": [f"{row.found}/{row.faces}" for row in rows],
        "Identity": [number(row.identity, 3) for row in rows],
        "± 95%": [number(row.identity_margin, 3) for row in rows],
        "PSNR": [number(row.psnr, 2) for row in rows],
        "Rank 1": [number(row.rank1, 2) for row in rows],
        "Sharpness": [" ".join(number(band, 2) for band in row.sharpness or ()) for row in rows],
        "Look": [number(row.look, 3) for row in rows],
        "Measured IPD": [number(row.measured_ipd, 1) for row in rows],
    }
    return {title: cells for title, cells in table.items() if any(cells)}


def save_evaluation(benchmark: Benchmark, scores: list[Score], folder: Path) -> Path:
    networks, settings = benchmark.restorer.networks, benchmark.restorer.settings
    models = {
        name: networks.hash(name) for name in ("landmarks", "refiner", "encoder", "generator")
    }
    content = {
        "version": EVALUATION_VERSION,
        "software": SOFTWARE,
        "settings": {"detail": settings.detail, "seed": settings.seed},
        "models": models | {"judge": benchmark.judge.sha256},
        "summary": [asdict(row) for row in summarise(scores)],
        "scores": [asdict(score) for score in scores],
    }
    write_atomically(folder / "evaluation.json", json.dumps(content, indent=1).encode())
    return folder / "evaluation.json"


def _row(group: list[Score]) -> Row:
    def mean(name: str) -> float | None:
        values = [getattr(score, name) for score in group if getattr(score, name) is not None]
        return statistics.fmean(values) if values else None

    identities = [score.identity for score in group]
    bands = zip(*(score.sharpness for score in group if score.sharpness), strict=True)
    return Row(
        group[0].condition,
        group[0].method,
        faces=len(group),
        found=sum(score.found for score in group),
        identity=statistics.fmean(identities),
        identity_margin=1.96 * statistics.stdev(identities) / math.sqrt(len(group))
        if group[1:]
        else None,
        psnr=statistics.fmean(score.psnr for score in group),
        rank1=mean("rank1"),
        sharpness=[statistics.geometric_mean(max(x, 1e-3) for x in band) for band in bands] or None,
        look=mean("look"),
        measured_ipd=mean("measured_ipd"),
    )
