"""Undoing any operator, on plain tensors; and undoing a camera with nothing to tune.

The four solvers here are public. See docs/library.md.
"""

from lineament.solvers.nonnegative import fista
from lineament.solvers.proximal import plug_and_play, tikhonov
from lineament.solvers.variation import admm

__all__ = ["admm", "fista", "plug_and_play", "tikhonov"]
