"""What is compared: the baselines, Lineament's methods and their stages, and others' results."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lineament.errors import InputError, SettingsError
from lineament.evaluation.baselines import FacePrior, aligned, informed_wiener, registered_mean
from lineament.evaluation.shots import Shot
from lineament.evaluation.subjects import Subject, main_face
from lineament.faces.alignment import Square, between, transform
from lineament.files.listing import PICTURES, list_files
from lineament.pipeline.outputs import Face
from lineament.pipeline.restorer import Restorer
from lineament.pixels import from_array, size_of, to_bytes, warp
from lineament.solvers.correlation import correlation

TEMPLATE_STAGES = ("enhanced", "mapped", "template")
SOLVERS = ("wiener", "admm", "fista")
"""The method `linear`, with each of these."""
LENSLESS_ONLY = (*SOLVERS, "correlation", *TEMPLATE_STAGES)
TEXTURED = ("texture", "textured")
"""Another restorer alone, on the measured face; and as `anchored`'s source of texture."""
METHODS = ("baseline", "linear", "uhsr", "inferred", "anchored", *TEXTURED, *LENSLESS_ONLY)


@dataclass(frozen=True, eq=False)
class Attempt:
    picture: Tensor | None
    """None if no face came out."""
    face: Face | None = None
    """Where it is one of Lineament's results."""
    scene: Tensor | None = None
    """Of a real capture."""


class Contest:
    """Every method on one shot. One that has no truth is real footage, or a real capture."""

    def __init__(
        self, restorer: Restorer, shot: Shot, prior: FacePrior | None = None, aligned: bool = True
    ) -> None:
        self._restorer, self._shot, self._prior = restorer, shot, prior
        self._is_aligned = aligned and shot.square is None
        self.models: dict[str, str] = {}
        """Those that have run, with their hashes."""

    def run(self, methods: list[str]) -> dict[str, Attempt]:
        """Those of the methods that suit the camera."""
        methods = [name for name in methods if self._shot.camera or name not in LENSLESS_ONLY]
        stages = self._template_stages(methods) if set(methods) & {*TEMPLATE_STAGES} else {}
        return {method: stages.get(method) or self._attempt(method) for method in methods}

    def _attempt(self, method: str) -> Attempt:
        shot = self._shot
        if method == "inferred":
            return self._restore(method="anchored", detail=0)
        if method == "textured":
            return self._restore(method="anchored", texture=self._restorer.settings.texture)
        if method == "texture":
            face, texture = self._restore(method="linear", as_is=True).face, self._restorer.texture
            if face is None or texture is None:
                return Attempt(None)
            return Attempt(self._framed(to_bytes(texture(from_array(face.array))), face))
        if method in SOLVERS:
            return self._restore(method="linear", solver=method)
        if method not in ("baseline", "correlation"):
            return self._restore(method=method)
        if not shot.is_informed:
            solver = None if method == "baseline" else method
            return self._restore(method="linear", solver=solver, as_is=True)
        frames = cast(list[Tensor], shot.frames if shot.is_averaged else shot.frames[:1])
        if shot.camera and method == "baseline":
            frames = [informed_wiener(frames[0], shot.camera, self._prior)]
        elif shot.camera:
            frames = [correlation(shot.camera.convolution, frames[0])]
        faces = [aligned(frame, shot.square) for frame in frames]
        return Attempt(registered_mean(faces) if faces[1:] else faces[0])

    def _template_stages(self, methods: list[str]) -> dict[str, Attempt]:
        whole = "mapped" in methods or "template" in methods
        last = self._restore(method="template", stages=True, detail=float(whole))
        face = last.face
        stages = (
            {k: Attempt(self._framed(v.array, face)) for k, v in face.extras.items()}
            if face
            else {}
        )
        return {name: stages.get(name, last) for name in TEMPLATE_STAGES}

    def _restore(self, **changes: Any) -> Attempt:
        shot, restorer = self._shot, self._restorer
        changes.setdefault("texture", None)
        settings, burst = replace(restorer.settings, scale=1, **changes), bool(shot.frames[1:])
        result = Restorer(settings, restorer.networks, stage_size=8).restore(
            shot.frames if burst else shot.frames[0],
            shot.camera,
            aligned=self._is_aligned,
            burst=burst,
        )
        self.models |= result.record.models
        squares = [Square.from_corners(face.record.square) for face in result.faces]
        is_real = shot.camera and shot.truth is None
        scene = from_array(result.scene.array) if is_real and result.scene else None
        if not squares:
            return Attempt(None, scene=scene)
        face = result.faces[
            main_face(squares, (result.record.input.height, result.record.input.width))
        ]
        return Attempt(self._framed(face.array, face), face, scene)

    def _framed(self, array: NDArray[np.uint8], face: Face) -> Tensor:
        """In the truth's square, where that is known, so that framing does not count."""
        picture, true = from_array(array), self._shot.square
        if true is None or self._shot.by_detector:
            return picture
        own, whole = Square.from_corners(face.record.square), Square.whole(size_of(picture))
        inner = Square.from_handles(transform(true.handles(), between(own, whole)))
        return warp(picture, inner.matrix(len(array)), size_of(picture))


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
