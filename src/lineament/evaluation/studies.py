"""Fixed sets of conditions, each with its own table and plots."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from lineament.evaluation import distance, optics, paper
from lineament.evaluation.conditions import condition
from lineament.evaluation.run import Evaluation
from lineament.evaluation.shots import Condition
from lineament.evaluation.summary import Row
from lineament.evaluation.tables import Table


@dataclass(frozen=True)
class Study:
    conditions: Callable[[Tensor | None], dict[str, Condition]]
    """Given the mask."""
    methods: list[str]
    table: Callable[[Evaluation, list[Row]], Table]
    plots: Callable[[Evaluation, list[Row], Path], list[Path]]
    needs_gallery: bool = False


STUDIES = {
    "paper": Study(
        lambda mask: {"paper": condition("paper", mask)},
        paper.METHODS,
        paper.table_one,
        paper.draw_figures,
    ),
    "distance": Study(
        lambda mask: {name: condition(name, mask) for name in distance.CONDITIONS},
        distance.METHODS,
        lambda _, rows: Table("Rank 1 by distance", distance.recognition_table(rows)),
        lambda evaluation, rows, folder: [
            distance.plot_recognition(rows, folder / "distance.png"),
            distance.draw_example(evaluation, folder / "example.png"),
        ],
        needs_gallery=True,
    ),
    "masks": Study(
        lambda _: optics.mask_conditions(),
        ["inferred"],
        lambda _, rows: Table("Identity by mask and light", optics.mask_table(rows)),
        lambda _, rows, folder: [optics.plot_masks(rows, folder / "masks.png")],
    ),
}
