"""The one-call Python interface."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.devices import choose_device
from lineament.errors import SettingsError
from lineament.files.listing import CAPTURES, PICTURES, VIDEOS, list_inputs
from lineament.files.pictures import Source, read_picture
from lineament.networks.store import Networks
from lineament.options import Finder, Pointer, as_boxes
from lineament.pipeline.batch import Batch, Outcome
from lineament.pipeline.loading import Camera, Picture
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result
from lineament.pipeline.settings import Settings
from lineament.pixels import to_array, to_bytes


@lru_cache(maxsize=1)
def _networks(device: str) -> Networks:
    return Networks(choose_device(device))


def restore(
    picture: Picture | Sequence[Picture],
    camera: Camera | None = None,
    *,
    aligned: bool = False,
    box: Pointer | Sequence[Pointer] | None = None,
    burst: bool = False,
    method: str = "anchored",
    detail: float = 1.0,
    finder: Finder = "auto",
    scale: int | None = None,
    device: str = "auto",
) -> Result:
    """Restore every face in one picture, lensless capture, burst or video.

    `Restorer.restore` and `Settings` explain the arguments; a `Restorer` also takes the rarer
    settings.
    """
    settings = Settings(method=method, detail=detail, finder=finder, scale=scale, device=device)
    return Restorer(settings, _networks(device)).restore(
        picture, camera, aligned=aligned, box=box, burst=burst
    )


def restore_many(
    inputs: Iterable[Picture] | str | Path,
    camera: Camera | None = None,
    *,
    out: str | Path | None = None,
    settings: Settings | None = None,
    aligned: bool = False,
    box: Pointer | Sequence[Pointer] | None = None,
) -> list[Outcome]:
    """Restore many inputs on all cores, and give what became of each, in order.

    One that fails does not stop the others: its outcome has no record, and its message says why.

    Args:
        inputs: Files, folders, or pictures in memory.
        camera: As for `restore`.
        out: Save the results in this folder, as the command does, and skip what is done. The
            outcomes then hold only records, so that memory does not grow.
        settings: How to restore.
        aligned: As for `restore`.
        box: As for `restore`.
    """
    settings = settings or Settings()
    restorer = Restorer(settings, _networks(settings.device))
    batch = Batch(restorer, camera, aligned, as_boxes(box))
    given = [inputs] if isinstance(inputs, str | Path) else list(inputs)
    kinds = CAPTURES if isinstance(camera, LenslessCamera) else PICTURES | VIDEOS
    paths = [Path(one) for one in given if isinstance(one, str | Path)]
    if out is not None:
        if len(paths) < len(given):
            raise SettingsError("with out, the inputs must be files or folders")
        outcomes = batch.to_folder(list_inputs(paths, kinds).inputs, Path(out))
        return [replace(outcome, result=None) for outcome in outcomes]

    def listed(one: Picture) -> list[Picture]:
        is_path = isinstance(one, str | Path)
        return (
            [item.path for item in list_inputs([Path(str(one))], kinds).inputs]
            if is_path
            else [one]
        )

    return list(batch.in_memory([source for one in given for source in listed(one)]))


def simulate(
    scene: Source, camera: Camera, *, seed: int = 0, room: bool = False
) -> NDArray[np.float32] | NDArray[np.uint8]:
    """What a camera records of a scene, as (H, W, C): float32 if lensless, else 8 bits.

    For a lensless camera the scene is first fitted into the PSF's size, with black around it;
    or with `room`, before a cropped camera, a lit room.
    """
    pixels, rng = read_picture(scene).pixels, np.random.default_rng(seed)
    if isinstance(camera, DistantCamera):
        return to_bytes(camera.capture(pixels, rng))
    from lineament.evaluation.simulation import record_lensless  # Restoring needs none of that.

    return to_array(record_lensless(camera.frozen(), pixels, room, rng))
