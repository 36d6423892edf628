"""From a file or an array to what its camera measured."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError
from lineament.files.captures import read_frame
from lineament.files.pictures import Source, read_picture, reading
from lineament.networks.downloads import file_hash
from lineament.pipeline.record import SolutionRecord
from lineament.pipeline.settings import Settings
from lineament.pixels import stretch
from lineament.solvers.lensless import solve
from lineament.solvers.measurement import Measurement, Photograph


@dataclass(frozen=True, eq=False)
class Loaded:
    measurement: Measurement
    sha256: str
    shown: Tensor
    """The input itself, as it can be looked at."""
    alpha: Tensor | None = None
    mismatch: str | None = None
    left_out: int = 0
    solution: SolutionRecord | None = None


def path_of(source: Source) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


@contextlib.contextmanager
def naming(source: Source) -> Iterator[None]:
    """Make errors about an input name its file."""
    try:
        yield
    except InputError as error:
        path = path_of(source)
        if path is None or str(error).startswith(f"{source}: "):
            raise
        raise InputError(f"{path}: {error}") from error


def load(source: Source, camera: LenslessCamera | None, settings: Settings) -> Loaded:
    if camera is None:
        picture = read_picture(source)
        return Loaded(
            Photograph(picture.pixels), _hash(source, picture.pixels), picture.pixels, picture.alpha
        )
    frame = read_frame(source)
    with naming(source):
        solved = solve(frame, camera, settings.solver, settings.iterations)
    how = solved.solution
    changes = [float(f"{change:.3g}") for change in how.changes]
    record = SolutionRecord(
        solver=how.solver,
        binning=solved.binning,
        psf_scale=round(how.psf_scale, 4),
        changes=changes,
    )
    shown = stretch(frame.values[:, :: solved.binning, :: solved.binning])
    return Loaded(
        solved, _hash(source, frame.values), shown, None, how.mismatch, solved.left_out, record
    )


def input_hash(path: Path) -> str:
    with reading(path):
        return file_hash(path)


def hash_if_readable(source: Source) -> str:
    path = path_of(source)
    with contextlib.suppress(InputError):
        return input_hash(path) if path else ""
    return ""


def joint_hash(hashes: Sequence[str]) -> str:
    """Of a burst's frames; for one frame, its own."""
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _hash(source: Source, values: Tensor) -> str:
    path = path_of(source)
    return input_hash(path) if path else hashlib.sha256(values.numpy().tobytes()).hexdigest()
