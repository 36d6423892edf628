"""ROC and rank curves: a panel for each set and condition, and a line for each method."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lineament.evaluation.figures import literal
from lineament.evaluation.recognition import Recognition
from lineament.evaluation.run import UNDEGRADED
from lineament.files.figures import save_figure

_ACROSS = 4


def plot_curves(entries: list[Recognition], folder: Path) -> list[Path]:
    plots = [
        ("roc.png", [entry for entry in entries if entry.roc], _roc),
        ("ranks.png", [entry for entry in entries if entry.rank_curve], _ranks),
    ]
    return [
        save_figure(_panels(shown, draw), folder / name)
        for name, shown, draw in plots
        if any(entry.condition != UNDEGRADED[0] for entry in shown)
    ]


def _panels(entries: list[Recognition], draw: Callable[[Axes, Recognition, str], None]) -> Figure:
    groups = defaultdict(list)
    for entry in entries:
        if entry.condition != UNDEGRADED[0]:
            groups[entry.set, entry.condition].append(entry)
    across, down = min(len(groups), _ACROSS), -(-len(groups) // _ACROSS)
    figure = Figure(figsize=(4.6 * across, 3.8 * down), dpi=100, layout="constrained")
    for place, ((name, condition), group) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(down, across, place)
        for entry in group:
            draw(axes, entry, "-")
        for entry in entries:
            if (entry.set, entry.condition) == (name, UNDEGRADED[0]):
                draw(axes, entry, "k:")
        axes.set(title=literal(f"{name}, {condition}"), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", fontsize=9)
    return figure


def _roc(axes: Axes, entry: Recognition, style: str) -> None:
    least = 1 / entry.non_mated_pairs
    false, true = zip(*((max(x, least / 2), y) for x, y in entry.roc), strict=True)
    label = literal(f"{entry.method}, EER {entry.equal_error_rate:.1%}")
    axes.plot(false, true, style, drawstyle="steps-post", label=label)
    axes.set(xscale="log", xlim=(least / 2, 1), xlabel="False match rate", ylabel="True match rate")


def _ranks(axes: Axes, entry: Recognition, style: str) -> None:
    curve = entry.rank_curve[:20]
    axes.plot(range(1, len(curve) + 1), curve, style, label=literal(entry.method))
    axes.set(xlabel="Rank", ylabel="Identification rate")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
