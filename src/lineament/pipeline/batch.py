"""Many inputs to one folder: no result overwrites another's, and a stopped run goes on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, ModelError
from lineament.files.atomic import alone_in, sweep
from lineament.files.listing import Input
from lineament.networks.store import Networks
from lineament.options import Box
from lineament.pipeline.assembly import SOFTWARE
from lineament.pipeline.loading import hash_if_readable, input_hash, joint_hash
from lineament.pipeline.naming import Names
from lineament.pipeline.record import Record, read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result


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
    names = Names(folder, items)
    sweep(folder)
    missing: list[ModelError] = []
    for item in items:
        try:
            digest = joint_hash([input_hash(item.path), *map(hash_if_readable, frames)])
            record_path = folder / f"{names.claim(item, digest)}.json"
            record = _finished(record_path, digest, settings, restorer.networks_for(camera))
            result = None
            if record is None:
                source = [item.path, *frames] if burst else item.path
                result = restorer.restore(source, camera, aligned=aligned, box=box, burst=burst)
                with alone_in(folder):  # Another run may have taken the name meanwhile.
                    record_path = result.save(folder, names.claim(item, digest))
                    record = read_record(record_path)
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
