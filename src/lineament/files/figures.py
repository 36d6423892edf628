"""Saving matplotlib's figures."""

from pathlib import Path
from typing import TYPE_CHECKING

from lineament.files.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(figure: "Figure", path: Path, metadata: dict[str, str] | None = None) -> Path:
    with replacing(path) as partial:
        figure.savefig(partial, format="png", metadata=metadata)
    return path
