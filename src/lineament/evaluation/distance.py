"""UHSR's own test: recognition against the pixels between the eyes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lineament.evaluation.benchmark import at_size
from lineament.evaluation.conditions import condition
from lineament.evaluation.contenders import Contest
from lineament.evaluation.figures import panels
from lineament.evaluation.run import Evaluation
from lineament.evaluation.summary import Row
from lineament.files.figures import save_figure
from lineament.files.marks import picture_mark
from lineament.networks.refiner import SIZE
from lineament.pipeline.loading import input_hash
from lineament.pixels import resize
from lineament.problems.problem import FULL

CONDITIONS = {f"clean-{4 * ipd}": ipd for ipd in (4, 5, 6, 8, 11, 16)}
"""In FFHQ framing, the eyes are a quarter of the picture apart."""
METHODS = ["baseline", "uhsr", "anchored"]
_NAMES = {"baseline": "bicubic"}


def recognition_table(rows: list[Row]) -> dict[str, list[str]]:
    """By column: the distance, then each method's rank-1 rate."""
    table = {"Pixels between the eyes": [str(ipd) for ipd in CONDITIONS.values()]}
    for row in rows:
        rate = "" if row.rank1 is None else f"{row.rank1:.2f}"
        table.setdefault(_NAMES.get(row.method, row.method), []).append(rate)
    return table


def plot_recognition(rows: list[Row], path: Path) -> Path:
    figure = Figure(figsize=(10, 4), dpi=110, layout="constrained")
    measures = {
        "rank1": "Recognition rate (rank 1)",
        "identity": "Identity (cosine with the truth)",
    }
    for axes, (measure, title) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        for method in dict.fromkeys(row.method for row in rows):
            values = [getattr(row, measure) for row in rows if row.method == method]
            axes.plot(list(CONDITIONS.values()), values, "o-", label=_NAMES.get(method, method))
        axes.set(
            xlabel="Pixels between the eyes",
            ylabel=title,
            ylim=(0, 1.02),
            xticks=list(CONDITIONS.values()),
        )
        axes.grid(alpha=0.3)
        axes.legend()
    return save_figure(figure, path)


def draw_example(evaluation: Evaluation, path: Path) -> Path:
    """The paper's Figure 2, at 11 pixels between the eyes, with the truth for its first panel."""
    benchmark, face = evaluation.benchmark, next(iter(evaluation.showcase.values()))[0][0].path
    truth = benchmark.read(face)
    shot = condition("clean-44").shoot(at_size(truth, SIZE), np.random.default_rng(0))
    capture = shot.shown
    row = {"(a) The scene": resize(truth, (FULL, FULL)), "(b) The camera's pixels": capture}
    for title, method in zip(("(c) Bicubic", "(d) UHSR", "(e) Anchored"), METHODS, strict=True):
        picture = Contest(benchmark.restorer, shot).run([method])[method].picture
        row[title] = capture * 0 if picture is None else resize(picture, (FULL, FULL))
    return save_figure(panels([row]), path, picture_mark("synthesised", input_hash(face)))
