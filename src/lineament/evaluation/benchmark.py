"""Degrade one face, restore it, and score each result against its truth."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError
from lineament.evaluation.baselines import FacePrior
from lineament.evaluation.contenders import METHODS, Attempt, Contest, Outside
from lineament.evaluation.measures import Look, psnr, sharpness, skin_colour, ssim
from lineament.evaluation.shots import Condition, Shot
from lineament.evaluation.subjects import Subject, Template, main_face, read_framed
from lineament.evaluation.truths import Place, Truths
from lineament.faces.alignment import Square, crop
from lineament.files.listing import Input
from lineament.files.pictures import read_face, read_picture
from lineament.methods.registry import find_method
from lineament.networks.recogniser import Recogniser
from lineament.networks.refiner import SIZE
from lineament.pipeline.restorer import Restorer
from lineament.pixels import from_array, preview, resize, size_of, to_bytes, to_rgb
from lineament.problems.problem import FULL

REAL = "real"
"""The condition of footage that is taken as it is."""
_TRUTH_SIDE = 512
SHOWCASE = 3
"""So many faces of each set keep pictures large enough for a figure."""
Templates = tuple[Template, ...]
"""The judge's; then, if it is another, that of the template method's own recogniser."""


@dataclass(frozen=True)
class Score:
    """One face, under one condition, by one method. Real footage may have no truth."""

    file: str
    condition: str
    method: str
    found: bool
    """If no face came out, the other figures are those of a grey picture; on the bench, 0."""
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
    ssim: float | None = None
    reliable: bool | None = None
    mated: float | None = None
    """The mean cosine to the person's other pictures."""


@dataclass(frozen=True, eq=False)
class Case:
    """One face under one condition."""

    condition: str
    scores: list[Score]
    templates: list[Templates]
    pictures: dict[str, NDArray[np.uint8]]
    """The input, each method's result, and the truth."""
    models: dict[str, str]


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
    conditions: dict[str, Condition | None]
    methods: list[str]
    restorer: Restorer
    judge: Recogniser
    own: Recogniser | None = None
    prior: FacePrior | None = None
    look: Look | None = None
    outside: list[Outside] = field(default_factory=list)
    aligned: bool = False
    """The pictures are known to be FFHQ-framed."""
    unaligned: bool = False
    """Each face is moved and turned within a larger scene, before the camera sees it."""
    camera: LenslessCamera | None = None
    """Of real captures."""
    truths: Truths | None = None
    """Of those; each method's whole scene is then scored."""

    def __post_init__(self) -> None:
        for method in self.methods:
            if method not in METHODS:
                find_method(method)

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
            shot = Shot([subject.path], camera=self.camera, is_informed=False)
            if self.truths:
                return [self._scene_case(subject, shot, self.truths.find(subject.path), index)]
            return [self._case(subject, REAL, shot, None, index)]
        usual, cases = _Truth(self.read(subject.path), self), []
        for name, condition in self.conditions.items():
            assert condition
            rng = np.random.default_rng([self.restorer.settings.seed, index])
            shot, truth = condition.shoot(usual.small, rng, self.unaligned), usual
            if shot.by_detector:
                found = self._by_detector(usual.small)
                truth = usual if found is None else _Truth(found, self)
            elif shot.truth is not None and shot.truth is not usual.small:
                truth = _Truth(to_rgb(shot.truth), self)
            cases.append(self._case(subject, name, shot, truth, index))
        return cases

    def _scene_case(self, subject: Subject, shot: Shot, path: Path | None, index: int) -> Case:
        """The truth's place is found once, so that every method is scored on the same pixels."""
        assert path
        whole = to_rgb(read_picture(path).pixels)
        truth = from_array(preview(whole, _TRUTH_SIDE))
        contest = Contest(self.restorer, shot, aligned=False)
        attempts = contest.run(self.methods)
        scenes = {name: one.scene for name, one in attempts.items() if one.scene is not None}
        places = (Place.of(truth, scene) for scene in scenes.values())
        if (place := next(filter(None, places), None)) is None:
            raise InputError(f"{subject.path}: no solution shows anything like {path}")
        squares = [face.square for face in self.restorer.finder.survey(truth)]
        square = squares[main_face(squares, size_of(truth))] if squares else None

        def templates_of(picture: Tensor) -> Templates:
            return self.templates(crop(picture, square, SIZE) if square else picture)

        pictures = {name: place.cut(to_rgb(scene), truth) for name, scene in scenes.items()}
        templates, known = [*map(templates_of, pictures.values())], templates_of(truth)[0]
        scores = [
            Score(
                subject.file,
                REAL,
                name,
                attempts[name].face is not None,
                float(own[0] @ known) if square else None,
                psnr(picture, truth),
                set=subject.set,
                person=subject.person,
                ssim=ssim(picture, truth),
            )
            for (name, picture), own in zip(pictures.items(), templates, strict=True)
        ]
        side = 2 * SIZE if index < SHOWCASE else SIZE
        shown = {name: preview(x, side) for name, x in (pictures | {"truth": truth}).items()}
        return Case(REAL, scores, templates, shown, contest.models)

    def _by_detector(self, face: Tensor | None) -> Tensor | None:
        """Framed by YuNet's points alone, as another tool's user would."""
        if face is None:
            return None
        small = at_size(face, SIZE)
        found = self.restorer.networks.detector.detect(small)
        return crop(small, Square.around(found[0][1]), SIZE) if found else None

    def _case(
        self, subject: Subject, condition: str, shot: Shot, truth: "_Truth | None", index: int
    ) -> Case:
        contest = Contest(self.restorer, shot, self.prior, self.aligned or truth is not None)
        attempts, pictures = contest.run(self.methods), {"input": shot.shown} if truth else {}
        for tool in self.outside:
            path = tool.find(subject, condition, len(self.conditions) == 1)
            attempts[tool.name] = Attempt(self.read(path) if path else None)
        scores, templates = [], []
        for method, attempt in attempts.items():
            framed = self._by_detector(attempt.picture) if shot.by_detector else attempt.picture
            picture = torch.full((3, SIZE, SIZE), 0.5) if framed is None else to_rgb(framed)
            small, found = at_size(picture, SIZE), framed is not None
            templates.append(self.templates(small))
            score = Score(
                subject.file, condition, method, found, set=subject.set, person=subject.person
            )
            if face := attempt.face:
                score = replace(
                    score,
                    measured_ipd=face.measured_ipd,
                    residual=face.residual,
                    reliable=face.reliable,
                )
            score = truth.judge(score, picture, small, templates[-1]) if truth else score
            scores.append(replace(score, identity=0.0) if shot.by_detector and not found else score)
            pictures[method] = picture if index < SHOWCASE else small
        if truth:
            pictures["truth"] = truth.original
        side = 2 * SIZE if index < SHOWCASE else SIZE
        previews = {name: preview(picture, side) for name, picture in pictures.items()}
        return Case(condition, scores, templates, previews, contest.models)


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
            ssim=ssim(small, self.small),
            skin_lightness=float(self._skin[0]),
            skin_shift=float(np.linalg.norm(skin_colour(small) - self._skin)),
        )
        if not self._is_full:
            return score
        full = at_size(picture, FULL)
        look = self._look.distance(full, self._tokens) if self._look else None
        return replace(score, sharpness=sharpness(full, self.original), look=look)
