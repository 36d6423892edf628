"""What every method is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from torch import Tensor

from lineament.faces.alignment import EYE_SPAN, Square, crop
from lineament.networks.refiner import SIZE, describe
from lineament.options import Level
from lineament.pixels import relight
from lineament.solvers.measurement import Measurement
from lineament.solvers.reconstruction import Reconstruction

FULL = 1024
RELIABLE_IPD = 6.0
NO_DETAIL_IPD = 4.0


@dataclass(frozen=True)
class Request:
    """What a method is asked for; `Settings` explains each."""

    detail: float = 1.0
    stages: bool = False
    variants: int = 0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class MeasuredFace:
    """A linear solution, and where in it the face is."""

    picture: Tensor
    square: Square
    lensless: bool = False
    exact_to: float = 0.0
    lift: Tensor | None = None
    """As in `Measurement`."""
    oversampling: int = 1
    """The picture's pixels across one of the camera's; fused frames have a finer grid."""
    source: Reconstruction | None = None
    """The one lensless capture that it was solved from."""

    @classmethod
    def of(cls, measurement: Measurement, square: Square) -> Self:
        return cls(
            measurement.picture,
            square,
            measurement.lensless,
            measurement.exact_to,
            measurement.lift,
            source=measurement if isinstance(measurement, Reconstruction) else None,
        )

    @property
    def facts(self) -> Tensor:
        return describe(self.lensless, self.square.side / self.oversampling)

    @cached_property
    def small(self) -> Tensor:
        """Aligned, at the refiner's size."""
        return crop(self.picture, self.square, SIZE)

    @cached_property
    def small_lift(self) -> Tensor | None:
        return None if self.lift is None else crop(self.lift, self.square, SIZE)

    @property
    def as_lit(self) -> Tensor:
        """`small` with its shading back in, and so with even noise, as the refiner expects it."""
        return self.small if self.small_lift is None else relight(self.small, 1 / self.small_lift)

    @cached_property
    def full(self) -> Tensor:
        """Aligned, at 1024 pixels."""
        return crop(self.picture, self.square, FULL)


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


def ramp(value: float, start: float, end: float) -> float:
    """0 at `start`, 1 at `end`, and straight between."""
    return min(max((value - start) / (end - start), 0.0), 1.0)
