"""Many inputs to one folder: no result overwrites another's, and a stopped run goes on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError, LineamentError, ModelError
from lineament.files.listing import Input
from lineament.files.png import INPUT_KEY, read_mark
from lineament.options import Box
from lineament.pipeline.record import Record, read_record
from lineament.pipeline.restorer import SOFTWARE, Restorer, input_hash
from lineament.pipeline.result import path_in_record


@dataclass(frozen=True)
class Outcome:
    """What became of one input: a record, or else an error."""

    path: Path
    message: str
    record: Record | None = None
    reused: bool = False
    """An earlier run had already made this result."""

    @property
    def failed(self) -> bool:
        return self.record is None or self.record.status == "psf_mismatch"


def restore_files(
    restorer: Restorer,
    inputs: list[Input],
    folder: Path,
    camera: LenslessCamera | None = None,
    *,
    aligned: bool = False,
    box: Box | None = None,
) -> Iterator[Outcome]:
    """Restore each input in turn. One that fails does not stop the others."""
    settings = restorer.describe(camera, aligned, box)
    stems = Counter(item.path.stem.casefold() for item in inputs)
    taken: set[str] = set()
    missing: list[ModelError] = []
    for item in inputs:
        try:
            digest = input_hash(item.path)
            names = _names(item, stems[item.path.stem.casefold()] > 1)
            name = next(
                n
                for n in names
                if n.casefold() not in taken and _is_free(folder / n, item.path, digest)
            )
            taken.add(name.casefold())
            record_path = folder / f"{name}.json"
            earlier = read_record(record_path) if record_path.exists() else None
            if (
                earlier
                and (earlier.input.sha256, earlier.settings, earlier.software)
                == (digest, settings, SOFTWARE)
                and all(
                    restorer.networks.hash(model) == used for model, used in earlier.models.items()
                )
                and all((record_path.parent / file).is_file() for file in earlier.files())
            ):
                yield Outcome(item.path, earlier.message, earlier, reused=True)
                continue
            result = restorer.restore(item.path, camera, aligned=aligned, box=box)
            yield Outcome(item.path, result.record.message, read_record(result.save(folder, name)))
        except ModelError as error:
            yield Outcome(
                item.path, "needs the model named above" if error in missing else str(error)
            )
            missing.append(error)
        except (LineamentError, OSError) as error:
            text = (
                f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
            )
            yield Outcome(item.path, text.removeprefix(f"{item.path}: "))


def _names(item: Input, clashes: bool) -> Iterator[str]:
    """The stem; then with its extension and folder; then with more of the path; then numbered."""
    if not clashes:
        yield item.path.stem
    yield item.relative.as_posix()
    parts = item.path.absolute().parts[1:]
    if len(parts) > len(item.relative.parts) and ".." not in parts[-len(item.relative.parts) - 1 :]:
        yield "/".join(parts[-len(item.relative.parts) - 1 :])
    for number in range(2, 10**6):
        yield f"{item.relative.as_posix()}-{number}"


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
    in_the_way = base.parent.exists() and not base.parent.is_dir()
    return not in_the_way and all(
        read_mark(p).get(INPUT_KEY) == digest for p in pictures if p.exists()
    )
