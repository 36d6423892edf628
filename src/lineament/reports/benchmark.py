"""The report on an evaluation."""

from collections import defaultdict
from pathlib import Path

from torch import Tensor

from lineament.evaluation.benchmark import Score
from lineament.pixels import preview
from lineament.reports.writing import TILE, save_strip, strip_path, write_report


def save_example(folder: Path, file: str, condition: str, pictures: list[Tensor]) -> None:
    """The capture, each method's result, and the truth."""
    save_strip(
        folder,
        f"{condition}:{file}",
        [preview(p, TILE) for p in pictures],
        "synthesised",
        "benchmark",
    )


def report_benchmark(
    folder: Path,
    tables: list[dict[str, list[str]]],
    plots: list[Path],
    scores: list[Score],
    failures: list[str],
) -> Path:
    cases: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        cases[score.condition][score.file].append(score)
    conditions = {
        condition: [
            {"file": file, "scores": group, "strip": strip_path(f"{condition}:{file}")}
            for file, group in sorted(faces.items(), key=lambda case: case[1][-1].identity)
        ]
        for condition, faces in cases.items()
    }
    shown = [
        {"head": list(table), "rows": list(zip(*table.values(), strict=True))} for table in tables
    ]
    names = [plot.name for plot in plots]
    return write_report(
        folder, "benchmark", tables=shown, plots=names, conditions=conditions, failures=failures
    )
