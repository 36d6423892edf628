"""The benchmark's conditions by name. Each starts from a face of 256×256."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lineament.cameras.burst import BurstCamera, Shake, Sway
from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.masks import random_mask
from lineament.cameras.psfs import read_psfs
from lineament.cameras.readout import Readout
from lineament.errors import SettingsError
from lineament.evaluation.bench import SENSOR, Bench
from lineament.evaluation.shots import Condition, Masked, Ordinary, Rng, Staged
from lineament.networks.refiner import SIZE
from lineament.physics import Defocus, Jpeg, Motion, Relight, Resize, Sensor, Sharpen, VideoCodec
from lineament.physics.encoding import Filter
from lineament.pixels import size_of

_ELECTRONS = {"bright": 4_000_000, "dim": 400_000}
_BENCH: dict[str, dict[str, Any]] = {
    "dark": {},
    "offset": {"black_level": 256},
    "wall": {"wall": 0.25},
    "room": {"wall": 0.25, "rectangles": 40},
    "gamma": {"srgb": True},
    "shaded": {"corner_gain": 2},
    "nearer": {"nearer": 1.02},
}
GROUNDS = "dark", "wall", "room"
_USUAL_ELECTRONS = 100_000
GROUPS = {
    "simulated": "paper,bright,dim,clean-44,clean-32,clean-16,cctv-44,burst-44",
    "field": "motion-64,defocus-128,interlaced-64,night-64,backlit-64,sharpened-44,forwarded-44,"
    "zoomed-32,clip-48,h264-48",
    "bench": ",".join(_BENCH),
}


def read_mask(path: Path | None) -> Tensor | None:
    return read_psfs(path, Readout())[0] if path else None


def needs_prior(condition: Condition | None) -> bool:
    """Whether its baseline is a Wiener filter that is told the spectrum of faces."""
    return isinstance(condition, Masked) and condition.lensless.sensor.electrons is not None


def condition(name: str, mask: Tensor | None = None) -> Condition:
    """With no mask, a lensless condition has the benchmark's own."""
    if name == "paper" or name in _ELECTRONS:
        mask = random_mask(SIZE) if mask is None else _checked(mask, (SIZE, SIZE), name)
        camera = LenslessCamera(mask, "circular", gain=1)
        if name == "paper":
            return Masked(replace(camera, transfer="display"))
        return Masked(replace(camera, sensor=Sensor(_ELECTRONS[name])))
    if all(part in _BENCH for part in name.split("+")):
        choices = {key: value for part in name.split("+") for key, value in _BENCH[part].items()}
        bench = Bench(**choices)
        return bench if mask is None else replace(bench, psf=_checked(mask, SENSOR, name))
    if (match := re.fullmatch(r"(clip|h264)-(\d+)(?:-([1-4]?\d))?", name)) and _is_side(match[2]):
        clip = partial(_clip, int(match[2]), int(match[3] or 23))
        return Ordinary(clip, frames=1 if match[1] == "h264" else None, is_averaged=False)
    kind, _, side = name.partition("-")
    if kind not in _ORDINARY or not _is_side(side):
        sized = ", ".join(f"{kind}-N" for kind in (*_ORDINARY, "clip", "h264"))
        known = f"paper, {', '.join([*_ELECTRONS, *_BENCH])}, or {sized}, with N from 8 to {SIZE}"
        raise SettingsError(f"there is no condition {name!r}; use {known}")
    ordinary = Ordinary(partial(_ordinary, kind, int(side)))
    return replace(ordinary, colours=_infrared) if kind == "night" else ordinary


def through(camera: LenslessCamera, name: str) -> Condition:
    """One of `GROUNDS`, before a camera of the user's."""
    if name not in GROUNDS:
        raise SettingsError(f"with --camera the conditions are {', '.join(GROUNDS)}, not {name!r}")
    if camera.sensor.electrons is None:
        camera = replace(camera, sensor=replace(camera.sensor, electrons=_USUAL_ELECTRONS))
    return Staged(camera, **_BENCH[name])


def _checked(mask: Tensor, size: tuple[int, int], name: str) -> Tensor:
    if size_of(mask) != size:
        raise SettingsError(f"the mask of {name} is {size[1]}×{size[0]} pixels")
    return mask


def _is_side(text: str) -> bool:
    return text.isdecimal() and 8 <= int(text) <= SIZE


def _noise(levels: float, grain: float = 0.0) -> Sensor:
    return Sensor(read_noise=levels / 255, bits=8, grain=grain)


def _infrared(face: Tensor) -> Tensor:
    return (face * torch.tensor([0.7, 0.2, 0.1])[:, None, None]).sum(0, keepdim=True)


def _dimmed(picture: Tensor) -> Tensor:
    return 0.6 * picture


def _with_window(picture: Tensor) -> Tensor:
    """Six columns of 64 are white."""
    return picture.where(torch.arange(picture.shape[2]) >= 6 * picture.shape[2] / 64, 1)


def _enlarged(picture: int, factor: float, how: Filter) -> Resize:
    return Resize((round(picture * factor), round(picture * factor)), how)


_CCTV = {"blur": 0.5, "sensor": _noise(4), "jpeg": 70}
_MILD = {"sensor": _noise(2), "jpeg": 90}
_ORDINARY: dict[str, Callable[[int, float, Rng], dict[str, Any]]] = {
    # From the picture's side, and its pixels for each of the face's 256: the camera's fields.
    "clean": lambda *_: {},
    "cctv": lambda *_: _CCTV,
    "burst": lambda *_: _CCTV,
    "photo": lambda *_: {"sensor": _noise(4), "jpeg": 70},
    "motion": lambda _, scale, rng: _MILD | {"smear": Motion(28 * scale, rng.uniform(0, 180))},
    "defocus": lambda _, scale, __: _MILD | {"smear": Defocus(10 * scale)},
    "interlaced": lambda _, scale, __: _MILD | {"interlace": (12 * scale, 0)},
    "night": lambda *_: {
        "before": (_dimmed,),
        "sensor": _noise(6, 0.6),
        "after": (Sharpen(1),),
        "jpeg": 60,
    },
    "backlit": lambda *_: {
        "before": (Relight(1 / 32), _with_window),
        "sensor": _noise(1.5),
        "jpeg": 90,
    },
    "sharpened": lambda *_: {"sensor": _noise(3), "after": (Sharpen(1.5),), "jpeg": 85},
    "forwarded": lambda side, *_: {
        "after": (Jpeg(80), _enlarged(side, 150 / 44, "bilinear")),
        "jpeg": 50,
    },
    "zoomed": lambda side, *_: {"after": (_enlarged(side, 173 / 32, "nearest"),)},
}


def _ordinary(kind: str, side: int, span: int, rng: Rng) -> DistantCamera | BurstCamera:
    camera = DistantCamera(
        (span * side, span * side), **_ORDINARY[kind](span * side, side / SIZE, rng)
    )
    return BurstCamera(camera, Shake(16, 6 / SIZE / span, 2)) if kind == "burst" else camera


def _clip(side: int, crf: int, span: int, _: Rng) -> BurstCamera:
    sway = Sway(25, (8 / SIZE / span, 5 / SIZE / span, 2), (0.21, 0.33, 0.17))
    return BurstCamera(
        DistantCamera((span * side, span * side), sensor=_noise(3)), sway, VideoCodec(crf, rate=20)
    )
