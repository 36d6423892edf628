"""Faces that a user boxed are added to an input's earlier result, and outlast later ones."""

import itertools
from dataclasses import dataclass

import numpy as np

from lineament.faces.landmarks import Detection, same_face
from lineament.pipeline.record import FaceRecord, Record, RunRecord, count_faces


@dataclass(frozen=True)
class Merged:
    record: Record
    """With its faces in the order of their numbers."""
    numbers: dict[int, int]
    """For each new face that is to be written, by its place in the new result: its number."""
    kept: list[FaceRecord]
    """The earlier faces, whose files stay as they are."""


def merge(new: Record, earlier: Record | None) -> Merged:
    """`earlier` is of the same input, and lists only faces whose files are still there."""
    is_boxed, run = bool(new.settings.get("box")), _run_of(new)
    kept = {}
    for face in earlier.faces if earlier and not new.settings.get("aligned") else ():
        if is_boxed or (face.box and not any(_coincide(face, other) for other in new.faces)):
            face.made_with = face.made_with or _run_of(earlier or new)
            kept[face.number] = face

    faces, numbers = dict(kept), {}
    for place, face in enumerate(new.faces):
        twins = [other for other in kept.values() if _coincide(face, other)]
        if any(twin.made_with and _alike(twin.made_with, run) for twin in twins):
            continue
        # The same box with other settings is done again, as any other command is.
        redone = [twin.number for twin in twins if twin.box == face.box]
        later = itertools.count(max(faces, default=1) if is_boxed else 1)
        numbers[place] = redone[0] if redone else next(n for n in later if n not in faces)
        faces[numbers[place]], face.made_with = face, run
        kept.pop(numbers[place], None)

    # The record goes on describing the whole input's run, which is then not done again.
    record = (earlier if earlier and kept and is_boxed else new).model_copy()
    record.version = new.version
    record.faces = [faces[number] for number in sorted(faces)]
    for face in record.faces:
        if face.made_with and _alike(face.made_with, _run_of(record)):
            record.models, face.made_with = face.made_with.models | record.models, None
    if kept:
        record.status, record.scene = "ok", new.scene
        record.message = "; ".join([count_faces(record.faces), *record.remarks])
    return Merged(record, numbers, list(kept.values()))


def _run_of(record: Record) -> RunRecord:
    return RunRecord(software=record.software, settings=record.settings, models=record.models)


def _alike(a: RunRecord, b: RunRecord) -> bool:
    """Whether they would make the same of one face, however each came to it."""
    finding = dict.fromkeys(("box", "insist", "finder", "scale"))
    same_models = all(b.models.get(name, digest) == digest for name, digest in a.models.items())
    return same_models and (a.software, a.settings | finding) == (b.software, b.settings | finding)


def _coincide(*faces: FaceRecord) -> bool:
    a, b = (Detection(f.framing(), np.array(f.landmarks), f.score) for f in faces)
    return same_face(a, b) and len({f.track and f.track.pose_frame for f in faces}) == 1
