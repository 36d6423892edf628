"""A result's files. The earlier result stays until all of them are written."""

import contextlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from lineament.errors import InputError
from lineament.files.arrays import encode_npy, encode_tiff
from lineament.files.atomic import hidden_path
from lineament.files.marks import CODES_SUFFIX, LIGHT_SUFFIX, VIDEO_SUFFIX, mark, marked_input
from lineament.files.pictures import read_picture
from lineament.pipeline.convergence import plot_convergence
from lineament.pipeline.merging import merge
from lineament.pipeline.naming import as_text, path_in_record
from lineament.pipeline.outputs import Face, Output
from lineament.pipeline.record import FaceRecord, Record, highest, read_record
from lineament.pipeline.scene import put_face

Content = bytes | Callable[[Path], object]
"""A file's bytes, or what writes it."""


def save_files(
    base: Path,
    record: Record,
    faces: list[Face],
    scene: Output | None,
    video: Path | None,
    light: NDArray[np.float32] | None,
    source: Path | None,
) -> Path:
    """As BASE.json and the files that it names. The caller holds the folder's lock."""
    record_path, digest = base.with_name(f"{base.name}.json"), record.input.sha256
    record.input.faults = [as_text(fault) for fault in record.input.faults]
    record.input.path = path_in_record(source, record_path) if source else None
    earlier = read_record(record_path) if record_path.exists() else None
    listed = [Path(file).name for file in earlier.files()] if earlier else []
    if earlier and earlier.input.sha256 == digest:
        earlier.faces = [face for face in earlier.faces if _is_there(face, base, digest)]
    merged = merge(record, earlier if earlier and earlier.input.sha256 == digest else None)
    if merged.kept and not merged.numbers and record.settings.get("box"):
        return record_path

    files: dict[str, Content] = {}
    for place, number in merged.numbers.items():
        files |= _face_files(faces[place], record.faces[place], f"{base.name}.face{number}", record)
    if scene and record.scene:
        if merged.kept:
            scene = _with_faces(scene, record.scene.scale, merged.kept, base)
        record.scene.file, record.scene.level = f"{base.name}.scene.png", scene.level
        files[record.scene.file] = scene.encoded().png
    if video and record.video:
        record.video.file = f"{base.name}{VIDEO_SUFFIX}"
        files[record.video.file] = video.replace
    if (solved := record.solution) and solved.changes and record.settings.get("plot"):
        solved.file = f"{base.name}.convergence.png"
        if merged.record.solution is solved:
            files[solved.file] = partial(plot_convergence, solved.changes, solved.solver, digest)
    if solved and light is not None and (kind := record.settings.get("light")):
        solved.light = f"{base.name}{LIGHT_SUFFIX}.{kind}"
        if merged.record.solution is solved:
            encode = encode_npy if kind == "npy" else encode_tiff
            files[solved.light] = encode(light, json.dumps(mark("measured", digest)))

    for path in map(base.with_name, files):
        held = marked_input(path)
        if path.exists() and held != digest and not (held and path.name in listed):
            raise InputError(f"{path} is in the way, and is no result of this input")
    stale = [base.with_name(name) for name in set(listed) - set(merged.record.files())]
    files[record_path.name] = merged.record.model_dump_json(indent=2).encode()
    _replace_all(files, [path for path in stale if marked_input(path)], record_path)
    return record_path


def _replace_all(files: dict[str, Content], stale: list[Path], record_path: Path) -> None:
    with contextlib.ExitStack() as stack:
        written = {}
        for name, content in files.items():
            path = record_path.with_name(name)
            written[path] = hidden = stack.enter_context(hidden_path(path.parent, path))
            _ = hidden.write_bytes(content) if isinstance(content, bytes) else content(hidden)
        # Only renaming is left. The old record goes first and the new one comes last, so that no
        # record ever names a mix of the two results.
        for path in (record_path, *stale):
            path.unlink(missing_ok=True)
        for path, hidden in written.items():
            hidden.replace(path)


def _face_files(face: Face, entry: FaceRecord, name: str, record: Record) -> dict[str, Content]:
    """Also names them in the face's entry."""
    entry.file = f"{name}.png"
    files: dict[str, Content] = {entry.file: face.png}
    for kind, extra in face.extras.items():
        entry.extras[kind] = f"{name}.{kind}.png"
        files[entry.extras[kind]] = extra.png
    if face.codes:
        entry.extras["codes"] = f"{name}{CODES_SUFFIX}"
        notes = mark(face.level, face.input_hash) | {"version": str(record.version)}
        files[entry.extras["codes"]] = safetensors.numpy.save(face.codes, notes)
    return files


def _is_there(face: FaceRecord, base: Path, digest: str) -> bool:
    """A user may have deleted a face, or some of its other pictures."""
    face.extras = {k: file for k, file in face.extras.items() if (base.parent / file).is_file()}
    is_named = face.file == f"{base.name}.face{face.number}.png"
    return is_named and marked_input(base.parent / str(face.file)) == digest


def _with_faces(scene: Output, scale: int, faces: list[FaceRecord], base: Path) -> Output:
    levels = scene.array.copy()
    for face in faces[::-1]:
        pixels = read_picture(base.parent / str(face.file)).pixels
        gain = (face.camera and face.camera.gain) or 1
        put_face(levels[..., :3], pixels, face.framing().rescaled(scale), gain)
    level = highest([scene.level, *(face.level for face in faces)])
    return Output(levels, level, scene.input_hash)
