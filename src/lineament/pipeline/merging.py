"""Faces that a user boxed are added to an input's earlier result, and outlast later ones."""

import itertools
from dataclasses import dataclass

import numpy as np

from lineament.faces.alignment import Square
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
    is_boxed = bool(new.settings.get("box"))
    kept = list(earlier.faces) if earlier and not new.settings.get("aligned") else []
    if not is_boxed:
        kept = [f for f in kept if f.box and not any(_coincide(f, other) for other in new.faces)]

    numbers, run = dict[int, int](), _run_of(new)
    made_with = {id(face): face.made_with or _run_of(earlier or new) for face in kept}
    for place, face in enumerate(new.faces):
        twins = [other for other in kept if _coincide(face, other)]
        if any(_alike(made_with[id(twin)], run) for twin in twins):
            continue
        taken = {*numbers.values(), *(other.number for other in kept)}
        free = (
            n for n in itertools.count(max(taken, default=1) if is_boxed else 1) if n not in taken
        )
        numbers[place] = next(free)
        # The same box with other settings is done again, as any other command is.
        if redone := next((twin for twin in twins if twin.box == face.box), None):
            kept.remove(redone)
            numbers[place] = redone.number

    made_with |= {id(face): run for face in new.faces}
    faces = {face.number: face for face in kept} | {n: new.faces[i] for i, n in numbers.items()}
    if not kept:
        return Merged(
            new.model_copy(update={"faces": [faces[n] for n in sorted(faces)]}), numbers, []
        )
    # The record goes on describing the whole input's run, which is then not done again.
    record = (earlier if earlier and is_boxed else new).model_copy()
    record.faces = [faces[number] for number in sorted(faces)]
    for face in record.faces:
        own = made_with[id(face)]
        face.made_with = None if _alike(own, _run_of(record)) else own
        record.models = record.models if face.made_with else own.models | record.models
    record.status, record.scene = "ok", new.scene
    record.message = "; ".join([count_faces(record.faces), *record.remarks])
    return Merged(record, numbers, kept)


def _run_of(record: Record) -> RunRecord:
    return RunRecord(software=record.software, settings=record.settings, models=record.models)


def _alike(a: RunRecord, b: RunRecord) -> bool:
    """Whether they would make the same of one face, however each came to it."""
    finding = dict.fromkeys(("box", "finder", "scale"))
    same_models = all(b.models.get(name, digest) == digest for name, digest in a.models.items())
    return same_models and (a.software, a.settings | finding) == (b.software, b.settings | finding)


def _coincide(*faces: FaceRecord) -> bool:
    a, b = (Detection(Square.from_corners(f.square), np.array(f.landmarks), f.score) for f in faces)
    return same_face(a, b)
