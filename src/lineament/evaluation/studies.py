"""Fixed sets of conditions, each with its own table and plots."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lineament.evaluation import distance, optics
from lineament.evaluation.benchmark import Benchmark
from lineament.evaluation.conditions import Camera, condition, read_mask
from lineament.evaluation.summary import Row


@dataclass(frozen=True)
class Study:
    conditions: Callable[[], dict[str, Camera]]
    methods: list[str]
    table: Callable[[list[Row]], dict[str, list[str]]]
    plots: Callable[[Benchmark, list[Row], Path, Path], list[Path]]
    """Given the benchmark, its rows, a face to show and a folder."""
    needs_gallery: bool = False


STUDIES = {
    "distance": Study(
        lambda: {name: condition(name, read_mask(None)) for name in distance.CONDITIONS},
        distance.METHODS,
        distance.recognition_table,
        lambda benchmark, rows, face, folder: [
            distance.plot_recognition(rows, folder / "distance.png"),
            distance.draw_example(benchmark, face, folder / "example.png"),
        ],
        needs_gallery=True,
    ),
    "masks": Study(
        optics.mask_conditions,
        ["inferred"],
        optics.mask_table,
        lambda benchmark, rows, face, folder: [optics.plot_masks(rows, folder / "masks.png")],
    ),
}
