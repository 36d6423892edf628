"""How well the verdict tells good results from bad, over all conditions together."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from lineament.evaluation.benchmark import Score
from lineament.evaluation.figures import literal
from lineament.files.figures import save_figure

_BOUNDS = {"identity": (0.45, 0.75), "mated": (0.2, 0.45)}
"""Under the first a result is wrong, and over the second good. Another picture is never as like."""
_FEWEST = 10


@dataclass(frozen=True)
class Verdicts:
    set: str
    condition: str
    method: str
    measure: str
    """`identity`; or where there is no truth, the `mated` cosine."""
    wrong_under: float
    good_over: float
    reliable: int
    reliable_but_wrong: int
    good: int
    good_and_reliable: int
    rank_correlation: float | None
    """Of `measured_ipd` with the measure."""


def verdicts(scores: list[Score]) -> list[Verdicts]:
    entries = []
    for (name, method, measure), (values, ipds, reliable) in _pooled(scores).items():
        low, high = _BOUNDS[measure]
        parts = reliable, reliable & (values < low), values > high, reliable & (values > high)
        count, wrong, good, trusted = (int(part.sum()) for part in parts)
        rank = float(spearmanr(ipds, values)[0]) if np.ptp(ipds) and np.ptp(values) else None
        entries.append(
            Verdicts(name, "all", method, measure, low, high, count, wrong, good, trusted, rank)
        )
    return entries


def plot_calibration(scores: list[Score], folder: Path) -> list[Path]:
    if not (groups := _pooled(scores)):
        return []
    across, down = min(len(groups), 3), -(-len(groups) // 3)
    figure = Figure(figsize=(4.6 * across, 3.8 * down), dpi=100, layout="constrained")
    for place, (key, (values, ipds, reliable)) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(down, across, place)
        for chosen, style, label in ((reliable, ".", "reliable"), (~reliable, "x", "not reliable")):
            axes.plot(ipds[chosen], values[chosen], style, markersize=4, alpha=0.5, label=label)
        parts = np.array_split(ipds.argsort(), min(len(ipds) // 5, 10))
        medians = ([np.median(x[part]) for part in parts] for x in (ipds, values))
        axes.plot(*medians, "k-", label="median")
        for bound in _BOUNDS[key[2]]:
            axes.axhline(bound, color="grey", linestyle=":")
        axes.set(title=literal(", ".join(key[:2])), xlabel="measured_ipd", ylabel=key[2])
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend(loc="lower right", fontsize=9)
    return [save_figure(figure, folder / "calibration.png")]


def _pooled(scores: list[Score]) -> dict[tuple[str, str, str], tuple[np.ndarray, ...]]:
    groups = defaultdict(list)
    for score in (score for score in scores if score.reliable is not None):
        measure = "mated" if score.identity is None else "identity"
        if (value := getattr(score, measure)) is not None:
            line = value, score.measured_ipd, score.reliable
            groups[score.set, score.method, measure].append(line)
    return {
        key: tuple(map(np.array, zip(*lines, strict=True)))
        for key, lines in groups.items()
        if len(lines) >= _FEWEST
    }
