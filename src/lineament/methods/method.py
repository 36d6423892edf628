"""What a method is, what it is asked, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from lineament.faces.alignment import EYE_SPAN
from lineament.networks.store import Networks
from lineament.networks.texture import Texture
from lineament.options import Level
from lineament.problems.problem import FaceProblem

NO_DETAIL_IPD, FULL_DETAIL_IPD = 4.0, 6.0


@dataclass(frozen=True)
class Request:
    """The models that a method may use, and what it is asked for; `Settings` explains each."""

    networks: Networks
    detail: float = 1.0
    stages: bool = False
    variants: int = 0
    seed: int = 0
    texture: Texture | None = None


@dataclass(frozen=True, eq=False)
class Extra:
    pixels: Tensor
    level: Level


@dataclass(frozen=True, eq=False)
class RestoredFace:
    pixels: Tensor
    """(1 or 3, 1024, 1024)"""
    level: Level
    resolution: float
    """The pixels across the face's square that the measurement supports."""
    detail: float = 0.0
    """How much synthesis it really got."""
    inferred: Tensor | None = None
    """Under a synthesised face, the one without synthesis."""
    extras: dict[str, Extra] = field(default_factory=dict)
    """The stages and variants that were asked for, by name."""
    codes: dict[str, Tensor] = field(default_factory=dict)
    """The stages that are vectors."""

    @property
    def measured_ipd(self) -> float:
        return self.resolution * EYE_SPAN

    def changed(self, change: Callable[[Tensor], Tensor]) -> "RestoredFace":
        """With the same done to each of its pictures."""
        extras = {name: Extra(change(one.pixels), one.level) for name, one in self.extras.items()}
        inferred = None if self.inferred is None else change(self.inferred)
        return replace(self, pixels=change(self.pixels), inferred=inferred, extras=extras)


@dataclass(frozen=True)
class Method:
    """From a batch of problems to their faces.

    Attributes:
        run: Gives a face for each problem.
        level: The most that its faces hold.
        has_detail: At a `detail` of 0 it synthesises nothing.
        camera: The class of camera whose single captures it needs; None for any input.
        prepare: Checks and loads what it needs for such a camera, before any capture is read.
        files: Its own code and weights, by name. Records hold their hashes; they list those of
            the `Networks` that it used by themselves.
    """

    run: Callable[[Sequence[FaceProblem], Request], Iterable[RestoredFace]]
    level: Level
    has_detail: bool = False
    camera: type | None = None
    prepare: Callable[[Any, Request], None] = lambda camera, request: None
    files: Mapping[str, Path] = field(default_factory=dict)

    def level_at(self, detail: float) -> Level:
        return "inferred" if self.has_detail and not detail else self.level


def ramp(value: float, start: float, end: float) -> float:
    """0 at `start`, 1 at `end`, and straight between."""
    return min(max((value - start) / (end - start), 0.0), 1.0)
