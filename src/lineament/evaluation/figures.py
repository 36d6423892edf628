"""Pictures side by side."""

from matplotlib.figure import Figure
from torch import Tensor

from lineament.pixels import to_bytes, to_rgb

_SMOOTH_ABOVE = 256
"""Smaller pictures show their own pixels."""


def literal(text: str) -> str:
    """A user's name for something, which matplotlib must not read as a formula or hide."""
    text = text.encode(errors="backslashreplace").decode().replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def panels(rows: list[dict[str, Tensor]]) -> Figure:
    """Each row's pictures, under their titles."""
    columns = max(map(len, rows))
    figure = Figure(figsize=(3.5 * columns, 3.8 * len(rows)), dpi=110, layout="constrained")
    for row, places in zip(rows, figure.subplots(len(rows), columns, squeeze=False), strict=True):
        for axes, (title, picture) in zip(places, row.items(), strict=True):
            smooth = picture.shape[1] > _SMOOTH_ABOVE
            axes.imshow(to_bytes(to_rgb(picture)), interpolation="auto" if smooth else "nearest")
            axes.set_title(title, fontsize=11)
            axes.set_axis_off()
    return figure
