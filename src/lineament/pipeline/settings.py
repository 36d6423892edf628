"""The choices that hold for every input of a run."""

from dataclasses import dataclass
from pathlib import Path

from lineament.errors import SettingsError
from lineament.options import Finder, Method, Solver, check_choice

MAX_SCALE = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to restore.

    Attributes:
        method: `anchored`; `uhsr` for sparse coding; or `linear` for the measurement alone.
        detail: How much synthesis, from 0 to 1. At 0 no generator is needed.
        finder: `builtin` needs no download; `auto` uses YuNet on large ordinary scenes only.
        solver: For lensless captures; None is the camera file's, or else `wiener`.
        iterations: Exactly this many steps of an iterative solution; None runs until converged.
        scale: How many times the scene is enlarged; None is up to 4, within 4096 pixels.
        video: Saving a video's result also writes the restored video.
        plot: Saving an `admm` or `fista` result also plots its convergence.
        weights: A folder from `lineament train`; what it lacks comes from the package.
        generator: MobileStyleGAN's file, in place of the download.
        device: `auto`, `cpu`, `cuda`, `cuda:1`, …
        seed: For methods that draw random numbers; the present ones draw none.
    """

    method: Method = "anchored"
    detail: float = 1.0
    finder: Finder = "auto"
    solver: Solver | None = None
    iterations: int | None = None
    scale: int | None = None
    video: bool = False
    plot: bool = False
    weights: str | Path | None = None
    generator: str | Path | None = None
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        check_choice("finder", self.finder, Finder)
        check_choice("solver", self.solver or "wiener", Solver)
        if not 0 <= self.detail <= 1:
            raise SettingsError(f"detail must be from 0 to 1, not {self.detail}")
        if self.iterations is not None and self.iterations < 1:
            raise SettingsError(f"iterations must be at least 1, not {self.iterations}")
        if self.scale is not None and self.scale not in range(1, MAX_SCALE + 1):
            raise SettingsError(
                f"scale must be a whole number from 1 to {MAX_SCALE}, not {self.scale}"
            )
