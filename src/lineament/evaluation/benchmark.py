"""Degrade faces, restore them, and score each result against its truth."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from lineament.cameras.distant import BurstCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, SettingsError
from lineament.evaluation.baselines import FacePrior, informed_wiener, registered_mean
from lineament.evaluation.conditions import Camera
from lineament.evaluation.measures import Look, psnr, sharpness
from lineament.files.listing import Input
from lineament.files.pictures import read_face
from lineament.methods.face import FULL
from lineament.networks.recogniser import Recogniser
from lineament.networks.refiner import SIZE
from lineament.pipeline.restorer import Restorer
from lineament.pixels import from_array, resize, size_of, stretch, to_bytes
from lineament.solvers.correlation import correlation

_VARIANTS: dict[str, dict[str, Any]] = {
    "linear": {"method": "linear"},
    "uhsr": {"method": "uhsr"},
    "inferred": {"method": "anchored", "detail": 0},
    "anchored": {"method": "anchored"},
}
METHODS = ("baseline", "correlation", *_VARIANTS)
"""`inferred` is `anchored` at a detail of 0; `correlation` is for lensless conditions."""


@dataclass(frozen=True)
class Score:
    """One face, under one condition, by one method."""

    file: str
    condition: str
    method: str
    found: bool
    """If no face came out, the other figures are those of a grey picture."""
    identity: float
    psnr: float
    rank1: bool | None = None
    sharpness: list[float] | None = None
    look: float | None = None
    measured_ipd: float | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """One face under one condition."""

    condition: str
    scores: list[Score]
    pictures: list[Tensor]
    """The capture, each method's result, and the truth."""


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


def person(item: Input) -> str:
    """The folder that a face is in, if it is in one; else its file's name."""
    return item.relative.parts[0] if len(item.relative.parts) > 1 else item.path.stem


class Gallery:
    def __init__(self, items: Iterable[Input], judge: Recogniser) -> None:
        known = [
            (person(item), judge.template(at_size(read_face(item.path), SIZE))) for item in items
        ]
        self.people = [name for name, _ in known]
        self._templates = np.stack([template for _, template in known])

    def is_first(self, name: str, template: np.ndarray) -> bool | None:
        """Whether this person is the best match; None if the gallery does not hold them."""
        return (
            self.people[(self._templates @ template).argmax()] == name
            if name in self.people
            else None
        )


@dataclass(frozen=True, eq=False)
class Benchmark:
    conditions: dict[str, Camera]
    methods: list[str]
    restorer: Restorer
    judge: Recogniser
    prior: FacePrior | None = None
    gallery: Gallery | None = None
    look: Look | None = None

    def __post_init__(self) -> None:
        for method in self.methods:
            if method not in METHODS:
                raise SettingsError(f"method must be one of {', '.join(METHODS)}, not {method!r}")

    def score(self, item: Input, index: int) -> Iterator[Case]:
        """Every condition and method, for the `index`th face."""
        original = read_face(item.path)
        truth = at_size(original, SIZE)
        template = self.judge.template(truth)
        is_full = size_of(original) == (FULL, FULL)
        tokens = self.look.tokens(original) if self.look and is_full else None
        for name, camera in self.conditions.items():
            rng = np.random.default_rng([self.restorer.settings.seed, index])
            capture, lensless = camera.capture(truth, rng), isinstance(camera, LenslessCamera)
            scores, pictures = (
                [],
                [stretch(capture) if lensless else capture[0] if capture.dim() == 4 else capture],
            )
            for method in (m for m in self.methods if lensless or m != "correlation"):
                picture, measured_ipd = run_method(
                    self.restorer, capture, camera, method, self.prior
                )
                small = truth * 0 + 0.5 if picture is None else at_size(picture, SIZE)
                full = at_size(small if picture is None else picture, FULL) if is_full else None
                seen = self.judge.template(small)
                look = None
                if self.look and full is not None and tokens is not None:
                    look = self.look.distance(full, tokens)
                score = Score(
                    item.relative.as_posix(),
                    name,
                    method,
                    found=picture is not None,
                    identity=float(seen @ template),
                    psnr=psnr(small, truth),
                    rank1=self.gallery.is_first(person(item), seen) if self.gallery else None,
                    sharpness=None if full is None else sharpness(full, original),
                    look=look,
                    measured_ipd=measured_ipd,
                )
                scores.append(score)
                pictures.append(small)
            yield Case(name, scores, [*pictures, truth])


def run_method(
    restorer: Restorer, capture: Tensor, camera: Camera, method: str, prior: FacePrior | None = None
) -> tuple[Tensor | None, float | None]:
    """A method's picture of an aligned face, if it gave one, and its measured IPD if any."""
    lensless = camera if isinstance(camera, LenslessCamera) else None
    burst = isinstance(camera, BurstCamera)
    if method == "baseline" and lensless:
        return informed_wiener(capture, lensless, prior), None
    if method == "baseline":
        return registered_mean(capture) if burst else capture, None
    if method == "correlation" and lensless:
        return correlation(lensless.optics, capture), None
    result = Restorer(replace(restorer.settings, **_VARIANTS[method]), restorer.networks).restore(
        list(capture) if burst else capture, lensless, aligned=True, burst=burst
    )
    if not result.faces:
        return None, None
    return from_array(result.faces[0].array), result.faces[0].measured_ipd
