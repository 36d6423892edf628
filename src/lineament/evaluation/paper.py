"""The coded aperture paper's Table 1, and its Figures 1, 3 and 4."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lineament.evaluation.figures import literal, panels
from lineament.evaluation.recognition import Comparisons
from lineament.evaluation.run import UNDEGRADED, Evaluation
from lineament.evaluation.summary import Row
from lineament.evaluation.tables import Table, number
from lineament.files.figures import save_figure
from lineament.files.marks import picture_mark
from lineament.pipeline.loading import input_hash
from lineament.pixels import from_array

_STEPS = {
    "original": ("Mated RGB images", None, 0.84),
    "correlation": ("Deconv", 0.30, 0.17),
    "enhanced": ("Enhanced", 0.56, 0.34),
    "mapped": ("High res", 0.35, 0.17),
    "template": ("Optimised high res", 0.51, 0.27),
}
"""Each row's title, and the paper's figures for FFHQ and FERET."""
METHODS = [*list(_STEPS)[1:], "anchored"]
_PANELS = {
    "truth": "(a) Original",
    "input": "(b) Sensor",
    "correlation": "(c) Deconv",
    "enhanced": "Enhanced",
    "template": "(d) High-res",
    "anchored": "Anchored",
}


def table_one(evaluation: Evaluation, rows: list[Row]) -> Table:
    by_judge, by_own = _originals(evaluation, 0), _originals(evaluation, -1)
    has_judge, lines = evaluation.benchmark.own is not None, []
    for method in dict.fromkeys(["original", *(row.method for row in rows)]):
        title, ffhq, feret = _STEPS.get(method, (method, None, None))
        line = {"Image": title, "Paper, FFHQ": number(ffhq, 2), "Paper, FERET": number(feret, 2)}
        for data in evaluation.sets:
            own = judged = ""
            if method == "original" and data.name in by_own:
                own, judged = (
                    number(float(x[data.name].mated.mean()), 3) for x in (by_own, by_judge)
                )
            for row in (row for row in rows if (row.set, row.method) == (data.name, method)):
                judged = number(row.identity, 3, row.identity_margin)
                own = number(row.own_identity, 3, row.own_identity_margin) or judged
            line |= {f"{data.name}, own": own, f"{data.name}, judge": judged * has_judge}
        lines.append(line)
    caution = "" if has_judge else "; give --judge too, since optimising flatters it"
    return Table.of(f"Table 1: cosine with the original, by the own recogniser{caution}", lines)


def draw_figures(evaluation: Evaluation, rows: list[Row], folder: Path) -> list[Path]:
    figures = []
    for name, shown in zip(
        ("figure1.png", "figure3.png"), evaluation.showcase.values(), strict=False
    ):
        lines = [
            {
                title: from_array(case.pictures[k])
                for k, title in _PANELS.items()
                if k in case.pictures
            }
            for _, case in shown
        ]
        marked = picture_mark("synthesised", input_hash(shown[0][0].path))
        figures.append(save_figure(panels(lines), folder / name, marked))
    originals = [group for group in evaluation.comparisons(-1) if group.key[1:] == UNDEGRADED]
    if originals:
        group = max(originals[::-1], key=lambda each: len(each.mated) > 0)
        figures.append(save_figure(_histogram(evaluation, group), folder / "figure4.png"))
    return figures


def _originals(evaluation: Evaluation, recogniser: int) -> dict[str, Comparisons]:
    """For the sets that have mated pairs."""
    groups = evaluation.comparisons(recogniser)
    return {g.key[0]: g for g in groups if g.key[1:] == UNDEGRADED and len(g.mated)}


def _histogram(evaluation: Evaluation, originals: Comparisons) -> Figure:
    name = originals.key[0]
    series = {"Mated originals": list(originals.mated), "Non-mated": list(originals.non_mated)}
    for method in ("correlation", "template", "anchored"):
        series[f"{_STEPS.get(method, ['Anchored'])[0]} against its original"] = [
            score.identity if score.own_identity is None else score.own_identity
            for score in evaluation.scores
            if (score.set, score.method) == (name, method)
        ]
    figure = Figure(figsize=(8, 4.5), dpi=110, layout="constrained")
    axes, edges = figure.subplots(), np.linspace(-0.4, 1.001, 36).tolist()
    for label, values in series.items():
        if values:
            weights = np.full(len(values), 1 / len(values))
            axes.hist(values, edges, weights=weights, alpha=0.55, label=label)
    axes.set(title=literal(name), xlabel="Cosine, by the method's own recogniser", ylabel="Share")
    axes.legend(loc="upper left")
    return figure
