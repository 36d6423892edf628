"""Many inputs to one folder: no result overwrites another's, and a stopped run goes on."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, ModelError
from lineament.files.atomic import alone_in, sweep, write_atomically
from lineament.files.listing import Input
from lineament.files.marks import VIDEO_SUFFIX
from lineament.networks.store import Networks
from lineament.options import Box
from lineament.pipeline.assembly import SOFTWARE
from lineament.pipeline.cluster import Cluster
from lineament.pipeline.loading import hash_if_readable, input_hash, joint_hash
from lineament.pipeline.naming import Names
from lineament.pipeline.record import Record, read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result
from lineament.pipeline.workers import Task, Threads, Workers, in_order, is_large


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
    ray: str | None = None,
) -> Iterator[Outcome]:
    """Restore each input, or all as one burst. One that fails does not stop the others.

    Workers only compute. All is written here, so each input gets one whole result whatever
    becomes of them.
    """
    settings = restorer.describe(camera, aligned, box, burst)
    restorer.prepare(camera)
    items, frames = (inputs[:1], [item.path for item in inputs[1:]]) if burst else (inputs, [])
    names = Names(folder, items)
    sweep(folder)

    def plan(item: Input) -> tuple[tuple[Input, str] | Outcome, Task[Restorer, Result] | None]:
        try:
            digest = joint_hash([input_hash(item.path), *map(hash_if_readable, frames)])
            path = folder / f"{names.claim(item, digest)}.json"
            if record := _finished(path, digest, settings, restorer.networks_for(camera)):
                return Outcome(item.path, record.message, record, path), None
        except (InputError, OSError) as error:
            return _failure(item.path, error), None
        source = [item.path, *frames] if burst else item.path
        work = partial(_restore, source, camera, aligned, box, bool(ray))
        return (item, digest), Task(work, is_large(item.path) or settings["method"] == "template")

    workers: Workers[Restorer] = (
        Cluster(ray, partial(Restorer, restorer.settings), restorer.settings.device)
        if ray
        else Threads(restorer, restorer.networks.device, len(items))
    )
    missing: set[str] = set()
    for key, wait in in_order(workers, map(plan, items)):
        if isinstance(key, Outcome):
            yield key
            continue
        assert wait
        try:
            result = wait()
            with alone_in(folder):  # Another run may have taken the name meanwhile.
                path = result.save(folder, names.claim(*key))
                record = read_record(path)
            yield Outcome(key[0].path, record.message, record, path, result)
        except ModelError as error:
            said = str(error) in missing
            missing.add(str(error))
            yield Outcome(key[0].path, "needs the model named above" if said else str(error))
        except (InputError, OSError) as error:
            yield _failure(key[0].path, error)


def _restore(
    source: Path | list[Path],
    camera: LenslessCamera | None,
    aligned: bool,
    box: Box | None,
    travels: bool,
    restorer: Restorer,
) -> Result:
    result = restorer.restore(
        source, camera, aligned=aligned, box=box, burst=isinstance(source, list)
    ).encoded()
    if not (travels and result.film):
        return result
    with tempfile.TemporaryDirectory() as scratch:
        result.film(film := Path(scratch, f"film{VIDEO_SUFFIX}"))
        return replace(result, film=partial(write_atomically, content=film.read_bytes()))


def _failure(path: Path, error: InputError | OSError) -> Outcome:
    if isinstance(error, OSError):
        return Outcome(path, f"{error.filename}: {error.strerror}")
    return Outcome(path, str(error).removeprefix(f"{path}: "))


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
