"""From a file or an array to a solved frame."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import sizes_differ
from lineament.errors import InputError
from lineament.files.pictures import Source, read_picture, reading
from lineament.files.stacks import read_stack
from lineament.networks.downloads import file_hash
from lineament.pipeline.record import SolutionRecord
from lineament.pipeline.settings import Settings
from lineament.pixels import size_of, stretch
from lineament.problems.bands import solve_bands
from lineament.problems.photograph import Photograph
from lineament.problems.reconstruction import Reconstruction
from lineament.problems.solved import SolvedFrame

type Picture = Source | Reconstruction
type Camera = LenslessCamera | DistantCamera
"""The cameras that can be stated for restoring."""


@dataclass(frozen=True, eq=False)
class Loaded:
    frame: SolvedFrame
    sha256: str
    shown: Tensor
    """The input itself, as it can be looked at."""
    alpha: Tensor | None = None
    mismatch: str | None = None
    left_out: int = 0
    solution: SolutionRecord | None = None
    remarks: tuple[str, ...] = ()
    light: Tensor | None = None


def path_of(source: Picture) -> Path | None:
    source = source.scene if isinstance(source, Reconstruction) else source
    return Path(source) if isinstance(source, str | os.PathLike) else None


@contextlib.contextmanager
def naming(source: Picture) -> Iterator[None]:
    """Make errors about an input name its file."""
    try:
        yield
    except InputError as error:
        path = path_of(source)
        if path is None or str(error).startswith((f"{source}: ", f"{path}: ")):
            raise
        raise InputError(f"{path}: {error}") from error


def load(source: Picture, camera: Camera | None, settings: Settings) -> Loaded:
    """The one place where restoring asks which kind of camera it has."""
    if isinstance(source, Reconstruction):
        with naming(source):
            frame = source.solved()
        return Loaded(frame, _hash(source, frame.picture), frame.picture)
    if not isinstance(camera, LenslessCamera):
        picture = read_picture(source)
        with naming(source):
            if camera and camera.size != (size := size_of(picture.pixels)):
                raise InputError(sizes_differ("picture", size, "camera's", camera.size))
        smear = settings.smear or (camera.smear if camera else None)
        is_open = not (camera or settings.as_is)
        frame = replace(Photograph.of(picture.pixels, smear), is_open=is_open)
        digest = _hash(source, picture.pixels)
        return Loaded(frame, digest, picture.pixels, picture.alpha, remarks=picture.remarks)
    bands = read_stack(source)
    with naming(source):
        if bands[1:] and settings.method != "linear":
            raise InputError(
                f"must hold one picture, but holds {len(bands)} pages or bands; save the one that"
                " is meant alone, or solve each band with --method linear"
            )
        solved, light = solve_bands(bands, camera, settings.solver, settings.iterations)
    raw = bands[0]
    found, counts = solved.solution.findings, solved.solution.counts
    record = SolutionRecord(
        solver=solved.light.solver,
        binning=solved.binning,
        psf_scale=round(found.psf_scale, 4),
        psf_plane=found.psf_plane,
        overfills=found.encoding.overfills,
        from_beyond=round(solved.light.from_beyond, 2),
        srgb=found.encoding.srgb,
        black_level=float(f"{found.encoding.black_level * counts:.5g}"),
        gain=float(f"{solved.gain / solved.solution.unit:.5g}"),
        corner_gain=round(found.encoding.corner_gain, 2),
        changes=[float(f"{change:.3g}") for change in solved.light.changes],
    )
    return Loaded(
        solved,
        _hash(source, torch.cat([band.values for band in bands]) if bands[1:] else raw.values),
        stretch(raw.values[:, :: solved.binning, :: solved.binning]),
        mismatch=solved.solution.mismatch(),
        left_out=solved.solution.left_out,
        solution=record,
        remarks=(f"its {len(bands)} bands are shown as one grey",) * (len(bands) > 1),
        light=light,
    )


def input_hash(path: Path) -> str:
    with reading(path):
        return file_hash(path)


def hash_if_readable(source: Picture) -> str:
    path = path_of(source)
    with contextlib.suppress(InputError):
        return input_hash(path) if path else ""
    return ""


def joint_hash(hashes: Sequence[str]) -> str:
    """Of a burst's frames; for one frame, its own."""
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _hash(source: Picture, values: Tensor) -> str:
    path = path_of(source)
    return input_hash(path) if path else hashlib.sha256(values.numpy().tobytes()).hexdigest()
