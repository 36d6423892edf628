"""The one-call Python interface."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.devices import choose_device
from lineament.files.pictures import Source, read_picture
from lineament.networks.store import Networks
from lineament.options import Box, Finder, Method
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result
from lineament.pipeline.settings import Settings
from lineament.pixels import fit, to_array, to_bytes


@lru_cache(maxsize=1)
def _networks(device: str) -> Networks:
    return Networks(choose_device(device))


def restore(
    picture: Source | Sequence[Source],
    camera: LenslessCamera | None = None,
    *,
    aligned: bool = False,
    box: Box | None = None,
    burst: bool = False,
    method: Method = "anchored",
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


def simulate(
    scene: Source, camera: LenslessCamera | DistantCamera, *, seed: int = 0
) -> NDArray[np.float32] | NDArray[np.uint8]:
    """What a camera records of a scene, as (H, W, C): float32 if lensless, else 8 bits.

    For a lensless camera the scene is first fitted into the PSF's size, with black around it.
    """
    pixels, rng = read_picture(scene).pixels, np.random.default_rng(seed)
    if isinstance(camera, DistantCamera):
        return to_bytes(camera.capture(pixels, rng))
    return to_array(camera.capture(fit(pixels, camera.scene_size), rng))
