"""Many inputs. In a folder no result overwrites another's, and a stopped run goes on."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from lineament.errors import ModelError, describe
from lineament.files.atomic import alone_in, sweep
from lineament.files.listing import Input
from lineament.files.marks import VIDEO_SUFFIX
from lineament.options import Pointer
from lineament.pipeline.cluster import Cluster
from lineament.pipeline.loading import (
    Camera,
    Picture,
    hash_if_readable,
    input_hash,
    joint_hash,
    path_of,
)
from lineament.pipeline.naming import Names
from lineament.pipeline.record import SOFTWARE, Record, count_faces, read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result
from lineament.pipeline.workers import Task, Threads, Workers, in_order, is_large


@dataclass(frozen=True)
class Outcome:
    """What became of one input. With no record, the message is an error."""

    path: Path | None
    """None for a picture in memory."""
    message: str
    record: Record | None = None
    record_path: Path | None = None
    result: Result | None = None
    """None if it is only in the folder."""


@dataclass(frozen=True)
class Batch:
    """What all of a run's inputs share."""

    restorer: Restorer
    camera: Camera | None = None
    aligned: bool = False
    boxes: Sequence[Pointer] = ()
    burst: bool = False
    ray: str | None = None

    def in_memory(self, sources: Sequence[Picture]) -> Iterator[Outcome]:
        """Restore each, and write nothing. One that fails does not stop the others."""
        self._begin()
        tasks = ((path_of(source), self._task(source)) for source in sources)
        for path, wait in in_order(self._workers(len(sources)), tasks):
            assert wait
            try:
                result = wait()
                outcome = Outcome(path, result.record.message, result.record, result=result)
            except Exception as error:
                outcome = _failure(path, error)
            yield outcome

    def to_folder(self, inputs: list[Input], folder: Path) -> Iterator[Outcome]:
        """Restore each input, or all as one burst. One that fails does not stop the others.

        Workers only compute. All is written here, so each input gets one whole result whatever
        becomes of them.
        """
        settings = self._begin()
        items, frames = (inputs[:1], [i.path for i in inputs[1:]]) if self.burst else (inputs, [])
        names, said = Names(folder, items, bool(self.boxes)), set[str]()
        sweep(folder)

        def plan(item: Input) -> tuple[tuple[Input, str] | Outcome, Task[Restorer, Result] | None]:
            try:
                digest = joint_hash([input_hash(item.path), *map(hash_if_readable, frames)])
                path = folder / f"{names.claim(item, digest)}.json"
                if record := self._finished(path, digest, settings):
                    return Outcome(item.path, record.message, record, path), None
                return (item, digest), self._task(source_of(item), encode=True)
            except Exception as error:
                return _failure(item.path, error), None

        def source_of(item: Input) -> Path | list[Path]:
            return [item.path, *frames] if self.burst else item.path

        for key, wait in in_order(self._workers(len(items)), map(plan, items)):
            if isinstance(key, Outcome):
                yield key
                continue
            assert wait
            try:
                result, name = wait(), partial(names.claim, *key)
                path, record = _saved(result, folder, name)
                if not self.boxes and (boxes := _boxes_to_redo(record)):
                    choices = {"box": boxes, "burst": self.burst}
                    again = _restore(
                        source_of(key[0]), self.camera, choices, True, False, self.restorer
                    )
                    path, record = _saved(again, folder, name)
                outcome = Outcome(key[0].path, self._message(result, record), record, path, result)
            except Exception as error:
                outcome = _failure(key[0].path, error)
                if isinstance(error, ModelError) and str(error) in said:
                    outcome = replace(outcome, message="needs the model named above")
                said.add(str(error))
            yield outcome

    def _begin(self) -> dict[str, JsonValue]:
        """What is wrong for all inputs alike is raised here, before any is read."""
        settings = self.restorer.describe(self.camera, self.aligned, self.boxes, self.burst)
        self.restorer.prepare(self.camera)
        return settings

    def _workers(self, tasks: int) -> Workers[Restorer]:
        settings = self.restorer.settings
        if self.ray:
            return Cluster(self.ray, partial(Restorer, settings), settings.device)
        return Threads(self.restorer, self.restorer.networks.device, tasks)

    def _task(
        self, source: Picture | Sequence[Path], encode: bool = False
    ) -> Task[Restorer, Result]:
        path = path_of(source[0] if isinstance(source, list) else source)  # type: ignore[arg-type]
        choices = {"aligned": self.aligned, "box": self.boxes, "burst": self.burst}
        work = partial(_restore, source, self.camera, choices, encode, bool(self.ray))
        return Task(
            work, self.restorer.settings.method == "template" or bool(path and is_large(path))
        )

    def _finished(self, path: Path, digest: str, settings: dict[str, JsonValue]) -> Record | None:
        """The record at `path`, if it and its files are what this run would make."""
        if not path.exists():
            return None
        record, restorer = read_record(path), self.restorer
        if (record.input.sha256, record.settings, record.software) != (digest, settings, SOFTWARE):
            return None
        if any(
            restorer.model_hash(name, self.camera) != was for name, was in record.models.items()
        ):
            return None
        if "detector" in record.missing_models:
            with contextlib.suppress(ModelError):
                _ = restorer.networks.detector
                return None
        return record if all((path.parent / file).is_file() for file in record.files()) else None

    def _message(self, result: Result, saved: Record) -> str:
        if not self.boxes or saved.message == result.record.message:
            return saved.message
        return f"{result.record.message}; with the earlier result, {count_faces(saved.faces)}"


def _saved(result: Result, folder: Path, claim: Callable[[], str]) -> tuple[Path, Record]:
    """The name is claimed again, since another run may have taken it meanwhile."""
    path = result.save_as(folder, claim)
    with alone_in(folder):
        return path, read_record(path)


def _boxes_to_redo(record: Record) -> list[Pointer]:
    """Of faces that were boxed earlier, with other settings than this run's."""
    return (
        []
        if record.settings.get("aligned")
        else [f.box for f in record.faces if f.box and f.made_with and not f.track]
    )


def _restore(
    source: Picture | Sequence[Path],
    camera: Camera | None,
    choices: dict[str, object],
    encode: bool,
    travels: bool,
    restorer: Restorer,
) -> Result:
    result = restorer.restore(source, camera, **choices)  # type: ignore[arg-type]
    result = result.encoded() if encode else result
    if not (travels and result.write_video):
        return result
    with tempfile.TemporaryDirectory() as scratch:
        models = result.write_video(video := Path(scratch, f"video{VIDEO_SUFFIX}"))
        return replace(result, write_video=partial(_write, video.read_bytes(), models))


def _write(content: bytes, models: dict[str, str], path: Path) -> dict[str, str]:
    path.write_bytes(content)
    return models


def _failure(path: Path | None, error: Exception) -> Outcome:
    return Outcome(path, describe(error).removeprefix(f"{path}: "))
