"""Restored faces and what is known of them, put together into a result and its record."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from lineament.faces.alignment import crop, transform
from lineament.faces.landmarks import Detection
from lineament.faces.placing import project
from lineament.methods.face import RELIABLE_IPD, MeasuredFace, RestoredFace
from lineament.networks.store import Networks
from lineament.options import LEVELS, Finder, Level
from lineament.pipeline.record import (
    RECORD_VERSION,
    FaceRecord,
    InputRecord,
    Record,
    SceneRecord,
    SolutionRecord,
)
from lineament.pipeline.result import Face, Output, Result
from lineament.pipeline.scene import Scene, as_rgb
from lineament.pixels import preview, size_of, to_bytes
from lineament.solvers.measurement import Measurement

SOFTWARE = f"lineament {version('lineament')}"
_FEW_PIXELS = 128
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def describe_face(
    restored: RestoredFace,
    measured: MeasuredFace,
    found: Detection,
    measurement: Measurement,
    digest: str,
    stage_size: int,
) -> Face:
    fine = 4 if found.square.side < _FEW_PIXELS else 1
    patch = project(restored.pixels, found.square, size_of(measurement.picture), fine)
    points = np.vstack([found.points, transform(_CORNERS, found.square.matrix(1))])
    in_input = ((points + 0.5) * measurement.binning - 0.5).round(2).tolist()
    measured_ipd = round(restored.measured_ipd, 2)
    record = FaceRecord(
        level=restored.level,
        detail=round(restored.detail, 3),
        landmarks=in_input[:5],
        square=in_input[5:],
        score=round(found.score, 3),
        measured_ipd=measured_ipd,
        reliable=measured_ipd >= RELIABLE_IPD,
        residual=round(measurement.residual(patch.window, patch.pixels, patch.weight), 3),
    )
    array = as_rgb(to_bytes(restored.pixels))
    stages: dict[Level, NDArray[np.uint8]] = {
        "measured": preview(crop(measured.picture, measured.square, stage_size), stage_size)
    }
    if restored.inferred is not None:
        stages["inferred"] = preview(restored.inferred, stage_size)
    stages[restored.level] = preview(restored.pixels, stage_size)
    extras = {
        name: Output(as_rgb(to_bytes(extra.pixels)), extra.level, digest)
        for name, extra in restored.extras.items()
    }
    codes = {name: code.contiguous().numpy() for name, code in restored.codes.items()}
    return Face(array, restored.level, digest, record, stages, extras, codes)


def highest(levels: list[Level]) -> Level:
    return max(levels, key=LEVELS.index, default="measured")


@dataclass(frozen=True, eq=False)
class Draft:
    """All that is known of a result before its faces are."""

    source: Path | None
    input: InputRecord
    settings: dict[str, JsonValue]
    finder: Finder | None
    preview: NDArray[np.uint8]
    if_faceless: str = "no face was found"
    mismatch: str | None = None
    remark: str | None = None
    solution: SolutionRecord | None = None

    def finish(self, faces: list[Face], scene: Scene | None, networks: Networks) -> Result:
        level = highest([face.level for face in faces])
        models = ["landmarks", "refiner"]
        models += ["detector"] * (self.finder == "yunet")
        models += ["anchor"] * (self.settings["method"] == "anchored")
        models += ["dictionary"] * (self.settings["method"] == "uhsr")
        is_template = self.settings["method"] == "template"
        models += ["enhancer"] * is_template
        if level == "synthesised":
            models += ["recogniser", "stylegan"] if is_template else ["encoder", "generator"]
        message = self.mismatch or (_count(faces) if faces else self.if_faceless)
        record = Record(
            version=RECORD_VERSION,
            software=SOFTWARE,
            input=self.input,
            settings=self.settings,
            models={name: networks.hash(name) for name in models},
            finder=self.finder,
            status="psf_mismatch" if self.mismatch else "ok" if faces else "no_face",
            message=f"{message}; {self.remark}" if self.remark else message,
            solution=self.solution,
            faces=[face.record for face in faces],
            scene=SceneRecord(level=level, scale=scene.scale) if scene else None,
        )
        output = Output(scene.array(), level, self.input.sha256) if scene else None
        return Result(faces, output, record, self.preview, self.source)


def _count(faces: list[Face]) -> str:
    text = "1 face" if len(faces) == 1 else f"{len(faces)} faces"
    weak = sum(not face.reliable for face in faces)
    return f"{text}, {weak} with too little signal to be reliable" if weak else text
