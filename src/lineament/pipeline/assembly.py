"""Restored faces and what is known of them, put together into a result's faces and record."""

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from lineament.methods.method import RestoredFace
from lineament.options import Level
from lineament.physics import Defocus, Motion
from lineament.pipeline.footage import Footage, Subject
from lineament.pipeline.outputs import Face, Output
from lineament.pipeline.record import (
    RECORD_VERSION,
    SOFTWARE,
    CameraRecord,
    FaceRecord,
    Record,
    SceneRecord,
    count_faces,
    highest,
)
from lineament.pipeline.scene import as_rgb
from lineament.pipeline.verdict import doubts, shortfalls
from lineament.pixels import preview, to_bytes
from lineament.problems.examination import Findings


def describe_face(restored: RestoredFace, subject: Subject, digest: str, stage_size: int) -> Face:
    problem, found = subject.problem, subject.detection
    points = np.vstack([found.points, found.square.corners()])
    frame = problem.first.frame
    pitch = frame.binning * np.array([0.5 if frame.findings.half_width else 1, 1])
    in_input = ((points + 0.5) * pitch - 0.5).round(2).tolist()
    measured_ipd = round(restored.measured_ipd, 2)
    residual = round(problem.residual(restored.pixels), 3)
    reasons = doubts(problem, found)
    reasons += shortfalls(problem, measured_ipd, residual) * (reasons != ["hidden"])
    record = FaceRecord(
        level=restored.level,
        detail=round(restored.detail, 3),
        landmarks=in_input[:5],
        square=in_input[5:],
        score=round(found.score, 3),
        measured_ipd=measured_ipd,
        reliable=not reasons,
        reasons=reasons,
        residual=residual,
        camera=_camera(frame.findings),
        frames=subject.frames,
        track=subject.track,
        box=subject.box,
    )
    stages: dict[Level, NDArray[np.uint8]] = {
        "measured": preview(problem.bounded(problem.measured_at(stage_size)), stage_size)
    }
    if restored.inferred is not None:
        stages["inferred"] = preview(restored.inferred, stage_size)
    stages[restored.level] = preview(restored.pixels, stage_size)
    extras = {
        name: Output(as_rgb(to_bytes(extra.pixels)), extra.level, digest, verdict=record.verdict)
        for name, extra in restored.extras.items()
    }
    codes = {name: code.contiguous().numpy() for name, code in restored.codes.items()}
    array = as_rgb(to_bytes(restored.pixels))
    return Face(
        array, restored.level, digest, record, stages, extras, codes, verdict=record.verdict
    )


def _camera(found: Findings) -> CameraRecord | None:
    record = CameraRecord(interlaced=found.interlaced, half_width=found.half_width)
    if found.gain != 1:
        record.gain = round(found.gain, 2)
    if found.zoom != 1:
        record.zoom = round(found.zoom, 3)
    if isinstance(smear := found.smear, Motion):
        record.motion_length, record.motion_angle = round(smear.length * found.zoom, 2), smear.angle
        record.motion_bend = smear.bend
    elif isinstance(smear, Defocus):
        record.defocus_radius = round(smear.radius * found.zoom, 2)
    return None if record == CameraRecord() else record


def make_record(
    footage: Footage,
    faces: list[FaceRecord],
    settings: dict[str, JsonValue],
    models: dict[str, str],
) -> Record:
    remarks = list(footage.remarks)
    if settings["burst"] and faces:
        fused = max(len(face.frames or ()) for face in faces)
        remarks.insert(0, f"{fused} of {footage.input.frames} frames fused")
    if footage.no_detector:
        remarks.append(f"the built-in finder was used, and may miss faces: {footage.no_detector}")
    summary = footage.mismatch or (count_faces(faces) if faces else footage.if_faceless)
    level = highest([face.level for face in faces])
    return Record(
        version=RECORD_VERSION,
        software=SOFTWARE,
        input=footage.input,
        settings=settings,
        models=models,
        finder=footage.finder,
        status="psf_mismatch" if footage.mismatch else "ok" if faces else "no_face",
        message="; ".join([summary, *remarks]),
        solution=footage.solution,
        faces=faces,
        scene=SceneRecord(level=level, scale=footage.scene.scale) if footage.scene else None,
        remarks=remarks,
        missing_models=["detector"] * bool(footage.no_detector),
    )
