"""A name for each result that no other input, and no other file in the folder, has."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lineament.errors import InputError
from lineament.files.listing import Input
from lineament.files.marks import marked_input
from lineament.pipeline.record import read_record


class Names:
    """With `adding`, an input takes the name of its earlier result, whichever run chose that."""

    def __init__(self, folder: Path, inputs: list[Input], adding: bool = False) -> None:
        self._folder, self._earlier = folder, _earlier_names(folder) if adding else {}
        self._stems = Counter(item.path.stem.casefold() for item in inputs)
        self._owners: dict[str, Input] = {}

    def claim(self, item: Input, digest: str | None) -> str:
        """With no digest, only the other inputs count, and not what the folder holds."""
        name = next(
            name
            for name in map(as_text, self._candidates(item))
            if self._owners.get(name.casefold(), item) == item
            and (digest is None or _is_free(self._folder / name, item.path, digest))
        )
        self._owners[name.casefold()] = item
        return name

    def _candidates(self, item: Input) -> Iterator[str]:
        """The stem; then with its extension and folder; then one folder more; then numbered."""
        if earlier := self._earlier.get(item.path.resolve()):
            yield earlier
        if self._stems[item.path.stem.casefold()] == 1:
            yield item.path.stem
        yield item.relative.as_posix()
        longer = item.path.parts[bool(item.path.anchor) :][-len(item.relative.parts) - 1 :]
        if ".." not in longer:
            yield "/".join(longer)
        flat = "-".join(item.relative.parts)
        yield from (f"{flat}-{number}" for number in itertools.count(2))


def path_in_record(source: Path, record_path: Path) -> str:
    try:
        path = Path(os.path.relpath(source.resolve(), record_path.parent.resolve()))
    except ValueError:  # On Windows, another drive.
        path = source.resolve()
    return as_text(path.as_posix())


def as_text(name: str) -> str:
    """JSON holds only Unicode, and an old file name may be none."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _earlier_names(folder: Path) -> dict[Path, str]:
    """Of the results in a folder, by their inputs."""
    names = {}
    for path in sorted(folder.rglob("*.json"), key=lambda path: -len(path.parts)):
        with contextlib.suppress(InputError):
            if source := read_record(path).input.path:
                own, name = (path.parent / source).resolve(), path.relative_to(folder)
                # Subfolders that are not the input's own belong to a run with another -o.
                if own.parts[-len(name.parts) : -1] == name.parts[:-1]:
                    names[own] = name.with_suffix("").as_posix()
    return names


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
