"""Many inputs to one folder: no result overwrites another's, and a stopped run goes on."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, ModelError
from lineament.files.listing import Input
from lineament.files.marks import marked_input
from lineament.networks.store import Networks
from lineament.options import Box
from lineament.pipeline.assembly import SOFTWARE
from lineament.pipeline.loading import hash_if_readable, input_hash, joint_hash
from lineament.pipeline.record import Record, read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result, path_in_record


@dataclass(frozen=True)
class Outcome:
    """What became of one input. With no record, the message is an error."""

    path: Path
    message: str
    record: Record | None = None
    record_path: Path | None = None
    result: Result | None = None
    """None if an earlier run had already made it."""


def restore_files(
    restorer: Restorer,
    inputs: list[Input],
    folder: Path,
    camera: LenslessCamera | None = None,
    *,
    aligned: bool = False,
    box: Box | None = None,
    burst: bool = False,
) -> Iterator[Outcome]:
    """Restore each input in turn, or all as one burst. One that fails does not stop the others."""
    settings = restorer.describe(camera, aligned, box, burst)
    items, frames = (inputs[:1], [item.path for item in inputs[1:]]) if burst else (inputs, [])
    names = _Names(folder, items)
    missing: list[ModelError] = []
    for item in items:
        try:
            digest = joint_hash([input_hash(item.path), *map(hash_if_readable, frames)])
            name = names.claim(item, digest)
            record_path = folder / f"{name}.json"
            record = _finished(record_path, digest, settings, restorer.networks_for(camera))
            result = None
            if record is None:
                source = [item.path, *frames] if burst else item.path
                result = restorer.restore(source, camera, aligned=aligned, box=box, burst=burst)
                record = read_record(result.save(folder, name))
            yield Outcome(item.path, record.message, record, record_path, result)
        except ModelError as error:
            yield Outcome(
                item.path, "needs the model named above" if error in missing else str(error)
            )
            missing.append(error)
        except InputError as error:
            yield Outcome(item.path, str(error).removeprefix(f"{item.path}: "))
        except OSError as error:
            yield Outcome(item.path, f"{error.filename}: {error.strerror}")


def _finished(
    path: Path, digest: str, settings: dict[str, JsonValue], networks: Networks
) -> Record | None:
    """The record at `path`, if it and its files are what this run would make."""
    if not path.exists():
        return None
    record = read_record(path)
    same = (record.input.sha256, record.settings, record.software) == (digest, settings, SOFTWARE)
    same = same and all(networks.hash(model) == used for model, used in record.models.items())
    return (
        record if same and all((path.parent / file).is_file() for file in record.files()) else None
    )


class _Names:
    """Gives each input a name that no other input, and no other file in the folder, has."""

    def __init__(self, folder: Path, inputs: list[Input]) -> None:
        self._folder = folder
        self._stems = Counter(item.path.stem.casefold() for item in inputs)
        self._taken: set[str] = set()

    def claim(self, item: Input, digest: str) -> str:
        name = next(
            name
            for name in self._candidates(item)
            if name.casefold() not in self._taken
            and _is_free(self._folder / name, item.path, digest)
        )
        self._taken.add(name.casefold())
        return name

    def _candidates(self, item: Input) -> Iterator[str]:
        """The stem; then with its extension and folder; then one folder more; then numbered."""
        if self._stems[item.path.stem.casefold()] == 1:
            yield item.path.stem
        yield item.relative.as_posix()
        longer = item.path.absolute().parts[1:][-len(item.relative.parts) - 1 :]
        if ".." not in longer:
            yield "/".join(longer)
        flat = "-".join(item.relative.parts)
        yield from (f"{flat}-{number}" for number in itertools.count(2))


def _is_free(base: Path, source: Path, digest: str) -> bool:
    """Whether whatever has this name already is this input's own result."""
    record_path = base.with_name(f"{base.name}.json")
    if record_path.exists():
        try:
            held = read_record(record_path).input
        except InputError:
            return False
        return held.sha256 == digest or held.path == path_in_record(source, record_path)
    # A run that was killed may have left pictures without their record.
    pictures = [base.with_name(f"{base.name}.{kind}.png") for kind in ("face1", "scene")]
    return all(marked_input(path) == digest for path in pictures if path.exists())
