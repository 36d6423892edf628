"""What is compared: the baselines, Lineament's methods and their stages, and others' results."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np
from torch import Tensor

from lineament.cameras.distant import BurstCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, SettingsError
from lineament.evaluation.baselines import FacePrior, informed_wiener, registered_mean
from lineament.evaluation.conditions import Camera
from lineament.evaluation.subjects import Subject, main_face
from lineament.faces.alignment import Square
from lineament.files.listing import PICTURES, list_files
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Face
from lineament.pixels import from_array
from lineament.solvers.correlation import correlation

_VARIANTS: dict[str, dict[str, Any]] = {
    "linear": {"method": "linear"},
    "uhsr": {"method": "uhsr"},
    "inferred": {"method": "anchored", "detail": 0},
    "anchored": {"method": "anchored"},
}
TEMPLATE_STAGES = ("enhanced", "mapped", "template")
LENSLESS_ONLY = ("correlation", *TEMPLATE_STAGES)
METHODS = ("baseline", *_VARIANTS, *LENSLESS_ONLY)


@dataclass(frozen=True, eq=False)
class Attempt:
    picture: Tensor | None
    """None if no face came out."""
    face: Face | None = None
    """Where it is one of Lineament's results."""


class Contest:
    """Every method on one capture. With no camera it is real footage, or a real capture's file."""

    def __init__(
        self,
        restorer: Restorer,
        capture: Tensor | Path,
        camera: Camera | None,
        prior: FacePrior | None = None,
        aligned: bool = True,
    ) -> None:
        self._restorer, self._capture, self._prior = restorer, capture, prior
        self._lensless = camera if isinstance(camera, LenslessCamera) else None
        self._burst, self._aligned = isinstance(camera, BurstCamera), aligned

    def run(self, methods: list[str]) -> dict[str, Attempt]:
        """Those of the methods that suit the camera."""
        methods = [method for method in methods if self._lensless or method not in LENSLESS_ONLY]
        stages = self._template_stages(methods) if set(methods) & {*TEMPLATE_STAGES} else {}
        return {method: stages.get(method) or self._attempt(method) for method in methods}

    def _attempt(self, method: str) -> Attempt:
        capture, lensless = self._capture, self._lensless
        if method in _VARIANTS:
            return self._restore(**_VARIANTS[method])
        if isinstance(capture, Path):
            return self._restore(method="linear", solver=None if method == "baseline" else method)
        if lensless is None:
            return Attempt(registered_mean(capture) if self._burst else capture)
        if method == "baseline":
            return Attempt(informed_wiener(capture, lensless, self._prior))
        return Attempt(correlation(lensless.optics, capture))

    def _template_stages(self, methods: list[str]) -> dict[str, Attempt]:
        whole = "mapped" in methods or "template" in methods
        last = self._restore(method="template", stages=True, detail=float(whole))
        extras = last.face.extras if last.face else {}
        stages = {name: Attempt(from_array(extra.array)) for name, extra in extras.items()}
        return {name: stages.get(name, last) for name in TEMPLATE_STAGES}

    def _restore(self, **changes: Any) -> Attempt:
        capture, restorer = self._capture, self._restorer
        settings = replace(restorer.settings, scale=1, **changes)
        result = Restorer(settings, restorer.networks, stage_size=8).restore(
            list(capture) if self._burst and isinstance(capture, Tensor) else capture,
            self._lensless,
            aligned=self._aligned,
            burst=self._burst,
        )
        if not result.faces:
            return Attempt(None)
        corners = [np.array(face.record.square) @ (1, 1j) for face in result.faces]
        squares = [Square(four.mean(), four[1] - four[0]) for four in corners]
        seen = result.record.input
        face = result.faces[main_face(squares, (seen.height, seen.width))]
        return Attempt(from_array(face.array), face)


@dataclass(frozen=True)
class Outside:
    """A folder of another tool's results, named as their inputs are."""

    name: str
    folder: Path
    files: dict[str, list[Path]]
    """By each ending of their paths, less the extension."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """From NAME=DIR, or DIR."""
        name, _, place = ("", "", text) if Path(text).is_dir() else text.partition("=")
        folder = Path(place).expanduser()
        if not place or not folder.is_dir():
            raise SettingsError(f"--results takes NAME=DIR, and {place or text} is no folder")
        name = name or folder.resolve().name
        if name in METHODS:
            raise SettingsError(f"{name} is one of the methods; give --results NAME={place}")
        files = defaultdict(list)
        for path in list_files(folder):
            if path.suffix.lower() in PICTURES:
                parts = path.relative_to(folder).with_suffix("").parts
                for start in range(len(parts)):
                    files["/".join(parts[start:])].append(path)
        return cls(name, folder, dict(files))

    def find(self, subject: Subject, condition: str, alone: bool) -> Path | None:
        """In the condition's own subfolder; or, if it is the only condition, anywhere."""
        file = PurePosixPath(subject.file)
        # The endings are Lineament's own, and GFPGAN's and CodeFormer's.
        for name in (str(file.with_suffix("")), subject.file, file.stem):
            for ending in ("", ".face1", "_00"):
                found = self.files.get(name + ending, [])
                own = [p for p in found if condition in p.relative_to(self.folder).parts[:-1]]
                found = own or (found if alone else [])
                if found[1:]:
                    raise InputError(f"{subject.path}: both {found[0]} and {found[1]} fit it")
                if found:
                    return found[0]
        return None
