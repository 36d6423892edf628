"""One frame with its linear solution: all that the rest of Lineament asks of a kind of camera."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from lineament.faces.alignment import Square
from lineament.faces.finder import Search
from lineament.faces.placing import Patch
from lineament.faces.registration import Match, weights_on
from lineament.pixels import Size, Window
from lineament.problems.examination import Findings
from lineament.problems.observation import Observation
from lineament.problems.replay import Replay


@dataclass(frozen=True, eq=False)
class Estimate:
    """The linear solution from all of a face's frames.

    Attributes:
        picture: (1 or 3, h, w) in sRGB; noise may carry it beyond 0…1.
        square: Where the face is in it.
        pixels_across: The camera's own, across that square; fused frames have a finer grid.
        deconvolved: How far it is a solver's work: 0 as recorded, ½ deblurred, 1 from a mask.
        replay: Sends a guess through the camera again, where that can be done.
        exact_to: Cycles per pixel up to which the solver knows it to be as good as exact; None
            if only the picture itself can tell.
        shading_gain: (1, h, w): the gain in light that took shading out, and raised the noise.
    """

    picture: Tensor
    square: Square
    pixels_across: float
    deconvolved: float = 0.0
    replay: Replay | None = None
    exact_to: float | None = None
    shading_gain: Tensor | None = None


@dataclass(frozen=True, eq=False)
class View[Frame: "SolvedFrame"]:
    """A face in one frame."""

    frame: Frame
    square: Square
    number: int = 0
    match: Match | None = None
    """How it lies against the first view; None for the first."""
    worth: float = 1.0
    """Its weight among the views, by its own blur and coding."""

    def weights(self, square: Square, size: Size) -> Tensor | float:
        """How far it shows what the first view does, on a grid with the face in `square`."""
        return self.worth * (weights_on(self.match, square, size) if self.match else 1.0)


@dataclass(frozen=True, eq=False)
class SolvedFrame(ABC):
    picture: Tensor
    """The linear solution in sRGB, (1 or 3, h, w)."""

    @property
    @abstractmethod
    def input_size(self) -> Size: ...

    @property
    def binning(self) -> int:
        """Input pixels across one pixel of `picture`."""
        return 1

    @property
    def search(self) -> Search:
        """Where faces can be in such a picture."""
        return Search()

    @property
    def scene(self) -> Tensor:
        """The best picture of it all, for the faces to be put into."""
        return self.picture

    @property
    def doubt(self) -> str | None:
        """What to check, if no face is found."""
        return None

    @property
    def findings(self) -> Findings:
        """What it showed of an ordinary camera."""
        return Findings()

    def if_hidden(self, square: Square) -> Self | None:
        """Itself with that finding and nothing undone, if the face there was hidden on purpose."""
        return None

    def exposure(self, square: Square) -> float:
        """The gain in light that this face needs."""
        return 1.0

    def exposed(self, gain: float) -> Self:
        return self

    def examined(self, square: Square) -> tuple[Self, Square]:
        """Solved through the camera that this one face shows; and the square in that solution."""
        return self, square

    def around(self, square: Square, margin: float) -> tuple[Self, Square]:
        """No more than one face needs of it, to spare memory; and the square within that."""
        return self, square

    @abstractmethod
    def noise(self, window: Window) -> float:
        """The standard deviation of the noise in a part of `picture`."""

    @abstractmethod
    def observe(self, views: Sequence[View[Self]]) -> Observation:
        """The views are of frames like this one, which is the first's."""

    @abstractmethod
    def estimate(self, views: Sequence[View[Self]], observation: Observation) -> Estimate: ...

    @abstractmethod
    def residual(self, patch: Patch, observation: Observation) -> float:
        """How far this frame lies from a scene with `patch` in it, in units of the noise."""
