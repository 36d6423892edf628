"""The report on a folder of results."""

import contextlib
import itertools
from pathlib import Path

from lineament.errors import InputError
from lineament.options import LEVELS
from lineament.pipeline.record import Record, read_record
from lineament.pipeline.result import Result
from lineament.reports.wording import explain
from lineament.reports.writing import save_strip, strip_path, write_report

_SAVED = {"file", "extras", "made_with"}
"""What saving adds to a face's record."""


def save_previews(result: Result, folder: Path, record_path: Path) -> None:
    """The stages are gone once a result is saved, so the report's pictures are made with it."""
    name, digest = record_path.relative_to(folder).as_posix(), result.record.input.sha256
    save_strip(folder, name, [result.preview], "measured", digest)
    for face, entry in itertools.product(result.faces, read_record(record_path).faces):
        if entry.model_dump(exclude=_SAVED) == face.record.model_dump(exclude=_SAVED):
            stages = list(face.stages.values())
            save_strip(folder, f"{name}/{entry.number - 1}", stages, face.level, digest)


def report_results(folder: Path, failures: list[str]) -> Path:
    """Covers every record in the folder, whichever run made it, and this run's failures."""
    entries = []
    for path in sorted(folder.rglob("*.json")):
        with contextlib.suppress(InputError):
            entries.append(_entry(read_record(path), path.relative_to(folder), folder))
    return write_report(folder, "results", entries=entries, failures=failures)


def _entry(record: Record, path: Path, folder: Path) -> dict[str, object]:
    def strip(name: str) -> str | None:
        return strip_path(name) if (folder / strip_path(name)).is_file() else None

    name = path.as_posix()
    others = [record.scene, record.video, record.solution]
    links = {
        part.file: (path.parent / part.file).as_posix() for part in others if part and part.file
    }
    links |= {
        file: (path.parent / file).as_posix()
        for face in record.faces
        for file in face.extras.values()
    }
    faces = [
        {
            "file": (path.parent / (face.file or "")).as_posix(),
            "number": face.number,
            "strip": strip(f"{name}/{face.number - 1}"),
            "stages": LEVELS[: LEVELS.index(face.level) + 1],
            "reliable": face.reasons == [],
            "lines": explain(face),
        }
        for face in record.faces
    ]
    title = Path(record.input.path).name if record.input.path else path.stem
    return {
        "title": title,
        "record": record,
        "strip": strip(name),
        "links": links | {path.name: name},
        "faces": faces,
    }
