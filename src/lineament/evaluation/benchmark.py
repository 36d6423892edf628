"""Degrade one face, restore it, and score each result against its truth."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, SettingsError
from lineament.evaluation.baselines import FacePrior
from lineament.evaluation.conditions import Camera
from lineament.evaluation.contenders import METHODS, Attempt, Contest, Outside
from lineament.evaluation.measures import Look, psnr, sharpness, skin_colour
from lineament.evaluation.subjects import Subject, Template, read_framed
from lineament.files.listing import Input
from lineament.files.pictures import read_face
from lineament.methods.face import FULL
from lineament.networks.recogniser import Recogniser
from lineament.networks.refiner import SIZE
from lineament.pipeline.restorer import Restorer
from lineament.pixels import from_array, preview, resize, size_of, stretch, to_bytes

REAL = "real"
"""The condition of footage that is taken as it is."""
SHOWCASE = 3
"""So many faces of each set keep pictures large enough for a figure."""
Templates = tuple[Template, ...]
"""The judge's; then, if it is another, that of the template method's own recogniser."""


@dataclass(frozen=True)
class Score:
    """One face, under one condition, by one method. Real footage has no truth to be scored by."""

    file: str
    condition: str
    method: str
    found: bool
    """If no face came out, the other figures are those of a grey picture."""
    identity: float | None = None
    psnr: float | None = None
    rank1: bool | None = None
    sharpness: list[float] | None = None
    look: float | None = None
    measured_ipd: float | None = None
    residual: float | None = None
    own_identity: float | None = None
    skin_lightness: float | None = None
    """L* of the truth's skin."""
    skin_shift: float | None = None
    """How far the mean colour of the skin has moved, as CIE 1976's ΔE."""
    set: str = ""
    person: str = ""


@dataclass(frozen=True, eq=False)
class Case:
    """One face under one condition."""

    condition: str
    scores: list[Score]
    templates: list[Templates]
    pictures: dict[str, NDArray[np.uint8]]
    """The input, each method's result, and the truth."""


def at_size(face: Tensor, size: int) -> Tensor:
    """As an 8-bit picture of this size."""
    return from_array(to_bytes(resize(face, (size, size))))


def readable_faces(items: list[Input]) -> list[Tensor]:
    """At 256 pixels; files that hold none are passed over."""
    faces = []
    for item in items:
        with contextlib.suppress(InputError):
            faces.append(at_size(read_face(item.path), SIZE))
    if len(faces) < 2:
        raise InputError(
            "the Wiener baseline needs the spectrum of several faces: give --prior DIR"
        )
    return faces


@dataclass(frozen=True, eq=False)
class Benchmark:
    conditions: dict[str, Camera | None]
    methods: list[str]
    restorer: Restorer
    judge: Recogniser
    own: Recogniser | None = None
    prior: FacePrior | None = None
    look: Look | None = None
    outside: list[Outside] = field(default_factory=list)
    aligned: bool = False
    """The pictures are known to be FFHQ-framed."""

    def __post_init__(self) -> None:
        for method in self.methods:
            if method not in METHODS:
                raise SettingsError(f"method must be one of {', '.join(METHODS)}, not {method!r}")

    @torch.no_grad()
    def read(self, path: Path) -> Tensor:
        return read_framed(path, None if self.aligned else self.restorer.finder)

    def templates(self, face: Tensor) -> Templates:
        small = at_size(face, SIZE)
        return tuple(each.template(small) for each in (self.judge, self.own) if each)

    def enrol(self, path: Path) -> Templates:
        """Of an undegraded picture."""
        return self.templates(self.read(path))

    def score(self, subject: Subject, index: int) -> list[Case]:
        """Every condition and method, for the `index`th face of its set."""
        if REAL in self.conditions:
            contest = Contest(
                self.restorer, subject.path, self.conditions[REAL], None, self.aligned
            )
            return [self._case(subject, REAL, contest, {}, None, index)]
        truth, cases = _Truth(self.read(subject.path), self), []
        for name, camera in self.conditions.items():
            assert camera
            rng = np.random.default_rng([self.restorer.settings.seed, index])
            capture = camera.capture(truth.small, rng)
            shown = stretch(capture) if isinstance(camera, LenslessCamera) else capture
            contest = Contest(self.restorer, capture, camera, self.prior)
            first = {"input": shown[0] if shown.dim() == 4 else shown}
            cases.append(self._case(subject, name, contest, first, truth, index))
        return cases

    def _case(
        self,
        subject: Subject,
        condition: str,
        contest: Contest,
        pictures: dict[str, Tensor],
        truth: "_Truth | None",
        index: int,
    ) -> Case:
        attempts = contest.run(self.methods)
        for tool in self.outside:
            path = tool.find(subject, condition, len(self.conditions) == 1)
            attempts[tool.name] = Attempt(self.read(path) if path else None)
        scores, templates = [], []
        for method, attempt in attempts.items():
            found, face = attempt.picture is not None, attempt.face
            picture = (
                torch.full((3, SIZE, SIZE), 0.5) if attempt.picture is None else attempt.picture
            )
            small = at_size(picture, SIZE)
            templates.append(self.templates(small))
            score = Score(
                subject.file, condition, method, found, set=subject.set, person=subject.person
            )
            if face:
                score = replace(score, measured_ipd=face.measured_ipd, residual=face.residual)
            scores.append(truth.judge(score, picture, small, templates[-1]) if truth else score)
            pictures[method] = picture if index < SHOWCASE else small
        if truth:
            pictures["truth"] = truth.original
        side = 2 * SIZE if index < SHOWCASE else SIZE
        return Case(
            condition, scores, templates, {k: preview(v, side) for k, v in pictures.items()}
        )


class _Truth:
    def __init__(self, original: Tensor, benchmark: Benchmark) -> None:
        self.original, self.small = original, at_size(original, SIZE)
        self._templates, self._skin = benchmark.templates(self.small), skin_colour(self.small)
        self._is_full = size_of(original) == (FULL, FULL)
        self._look = benchmark.look if self._is_full else None
        self._tokens = self._look.tokens(original) if self._look else torch.empty(0)

    def judge(self, score: Score, picture: Tensor, small: Tensor, templates: Templates) -> Score:
        identity, *own = (float(a @ b) for a, b in zip(templates, self._templates, strict=True))
        score = replace(
            score,
            identity=identity,
            own_identity=own[0] if own else None,
            psnr=psnr(small, self.small),
            skin_lightness=float(self._skin[0]),
            skin_shift=float(np.linalg.norm(skin_colour(small) - self._skin)),
        )
        if not self._is_full:
            return score
        full = at_size(picture, FULL)
        look = self._look.distance(full, self._tokens) if self._look else None
        return replace(score, sharpness=sharpness(full, self.original), look=look)
