"""What one input shows, before any method has run. Stills, bursts and videos all come to this."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from lineament.faces.landmarks import Detection
from lineament.methods.method import RestoredFace
from lineament.options import Finder, Pointer
from lineament.pipeline.record import InputRecord, SolutionRecord, TrackRecord
from lineament.pipeline.scene import Scene
from lineament.problems.problem import FaceProblem

Restore = Callable[[FaceProblem, Detection], RestoredFace]


@dataclass(frozen=True, eq=False)
class Subject:
    """One face to restore."""

    problem: FaceProblem
    detection: Detection
    """In the whole of its first frame's solution."""
    box: Pointer | None = None
    frames: list[int] | None = None
    track: TrackRecord | None = None


@dataclass(frozen=True)
class Redrawing:
    """How to write a video again with its faces restored."""

    scale: int
    write: Callable[[Path, Restore, str], None]
    """Given the file, what restores a face, and the file's comment."""


@dataclass(frozen=True, eq=False)
class Footage:
    subjects: Iterable[Subject]
    """Each is made when it is asked for. The largest face comes last, since it lies in front."""
    input: InputRecord
    shown: Tensor
    """The input itself, as it can be looked at."""
    finder: Finder | None = None
    no_detector: str | None = None
    scene: Scene | None = None
    if_faceless: str = "no face was found"
    mismatch: str | None = None
    remarks: Sequence[str] = field(default_factory=list)
    solution: SolutionRecord | None = None
    light: Tensor | None = None
    """A lensless scene, as it was solved."""
    redrawing: Redrawing | None = None
