"""The plot of an iterative solver's progress."""

from pathlib import Path

from lineament.files.figures import save_figure
from lineament.files.marks import mark


def plot_convergence(changes: list[float], solver: str, input_hash: str, path: Path) -> None:
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(6, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.semilogy(range(1, len(changes) + 1), changes)
    axes.set(title=solver.upper(), xlabel="Iteration", ylabel="Relative change of the scene")
    axes.grid(alpha=0.3)
    save_figure(figure, path, mark("measured", input_hash))
