"""What real cameras and recorders do to a face, as random families around a usual camera."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from lineament.cameras.burst import STILL, BurstCamera
from lineament.cameras.distant import DistantCamera
from lineament.networks.refiner import SIZE
from lineament.physics import (
    Defocus,
    Jpeg,
    Motion,
    OneField,
    Relight,
    Resize,
    Sensor,
    Sharpen,
    VideoCodec,
)
from lineament.physics.encoding import Step
from lineament.physics.smears import Smear
from lineament.pixels import relight
from lineament.problems.photograph import Photograph
from lineament.training.variation import Rng, log_uniform, one_of, smooth_field

Recording = tuple[Photograph, Tensor]
"""What restoring meets, and the truth."""
_KNOWN_SMEAR = 0.4
"""The share of smeared pictures that are solved through a kernel near the true one."""
_EXAMINED = 0.7
"""Of the rest, the share whose camera is looked for, as in restoring; the others go unnoticed."""


def record_in_the_field(face: Tensor, rng: Rng) -> Recording:
    face = _covered(face, rng) if rng.random() < 0.06 else face
    return one_of(rng, _FAMILIES)(face, rng)


def _camera(
    rng: Rng,
    sides: tuple[int, int] = (30, 110),
    noise: tuple[float, float] = (1, 4.5),
    quality: tuple[int, int, int] = (65, 90, 98),
    sharpened: float = 0.1,
    grainy: float = 0.15,
) -> DistantCamera:
    """The last two are shares of the cameras."""
    side, grain = round(log_uniform(rng, *sides)), rng.uniform(0.4, 0.9) * (rng.random() < grainy)
    return DistantCamera(
        (side, side),
        rng.uniform(0.1, 0.6) * (rng.random() < 0.45),
        Sensor(read_noise=log_uniform(rng, *noise) / 255, bits=8, grain=grain),
        int(rng.triangular(*quality)),
        after=(Sharpen(rng.uniform(0.4, 2), rng.uniform(0.7, 1.4)),) * (rng.random() < sharpened),
    )


def _then(camera: DistantCamera, *steps: Step) -> DistantCamera:
    """With more done to its picture, once that is compressed."""
    return replace(camera, jpeg=None, after=(*camera.encoding, *steps))


def _taken(camera: DistantCamera, face: Tensor, rng: Rng, known: Smear | None = None) -> Recording:
    return _stored(camera.capture(face, rng), rng, known), face


def _stored(picture: Tensor, rng: Rng, known: Smear | None = None) -> Photograph:
    if known and rng.random() < _KNOWN_SMEAR:
        return Photograph.of(picture, known)
    return replace(Photograph.of(picture), is_open=rng.random() < _EXAMINED)


def _motion(face: Tensor, rng: Rng) -> Recording:
    camera = _camera(rng, (40, 160))
    length, angle = rng.uniform(8, 40) * camera.size[0] / SIZE, rng.uniform(0, 180)
    bend = rng.normal(0, 70) * (rng.random() < 0.35)
    # An estimated kernel is never quite right, and may miss the bend.
    known = Motion(
        length * math.exp(rng.normal(0, 0.05)), angle + rng.normal(0, 3), bend * rng.integers(2)
    )
    return _taken(replace(camera, smear=Motion(length, angle, bend)), face, rng, known)


def _defocus(face: Tensor, rng: Rng) -> Recording:
    camera = _camera(rng, (56, 220))
    radius = rng.uniform(3, 13) * camera.size[0] / SIZE
    known = Defocus(radius * math.exp(rng.normal(0, 0.04)))
    return _taken(replace(camera, smear=Defocus(radius)), face, rng, known)


def _halved(face: Tensor, rng: Rng) -> Recording:
    """Interlaced, with its comb or as one field; or recorded at half the width."""
    camera = _camera(rng, (40, 140))
    side, kind = camera.size[0], rng.random()
    if kind < 0.18:
        narrow = replace(camera, after=(Resize((side, side // 2)), *camera.after))
        return _taken(_then(narrow, Resize(camera.size)), face, rng)
    right, down = rng.normal(0, (9, 2)) * side / SIZE
    camera = replace(camera, interlace=(right, down))
    return _taken(_then(camera, OneField()) if kind < 0.38 else camera, face, rng)


def _night(face: Tensor, rng: Rng) -> Recording:
    """Without its infrared filter, a sensor's grey is mostly red."""
    mix = torch.from_numpy(rng.dirichlet((6, 3, 1.5))).float()[:, None, None]
    grey = (face * mix).sum(0, keepdim=True) * rng.uniform(0.5, 1.05)
    camera = _camera(rng, noise=(3, 10), quality=(45, 70, 95), sharpened=0.6, grainy=0.7)
    return _taken(camera, grey.clamp_max(1), rng)


def _dark(face: Tensor, rng: Rng) -> Recording:
    """Underexposed, and mostly brightened afterwards."""
    camera, dim = _camera(rng, noise=(0.8, 3)), log_uniform(rng, 1 / 48, 1 / 5)
    gain = dim ** -(rng.uniform(0.78, 1.02) * (rng.random() < 0.85))
    photograph, _ = _taken(_then(replace(camera, before=(Relight(dim),)), Relight(gain)), face, rng)
    return photograph, relight(face, dim * gain)


def _sharpened(face: Tensor, rng: Rng) -> Recording:
    return _taken(_camera(rng, sharpened=1), face, rng)


def _forwarded(face: Tensor, rng: Rng) -> Recording:
    """Enlarged by a player, and mostly compressed again."""
    camera = _camera(rng)
    side = round(log_uniform(rng, 1.6 * camera.size[0], SIZE))
    zoom = Resize((side, side), one_of(rng, {"nearest": 0.25, "bilinear": 0.45, "bicubic": 0.3}))
    again = (Jpeg(int(rng.integers(40, 96))),) * (rng.random() < 0.7)
    return _taken(_then(camera, zoom, *again), face, rng)


def _video(face: Tensor, rng: Rng) -> Recording:
    """The last of a few frames of a face that drifts."""
    right, down = rng.normal(0, 0.005, 2)
    poses = [(n * right, n * down, 0.0) for n in range(int(rng.integers(4)), 0, -1)] + [STILL]
    codec = VideoCodec(
        int(rng.integers(18, 35)), "h264" if rng.random() < 0.75 else "hevc", "veryfast"
    )
    lens = replace(_camera(rng, sharpened=0.25), jpeg=None)
    if rng.random() < 0.2:
        length = rng.uniform(4, 24) * lens.size[0] / SIZE
        lens = replace(lens, smear=Motion(length, rng.normal(0, 30)))
    picture = BurstCamera(lens, lambda _: poses, codec).capture(face, rng)[0]
    if rng.random() < 0.15:  # A still, exported by the recorder.
        picture = Jpeg(int(rng.integers(60, 96)))(picture)
    return _stored(picture, rng), face


def _near(face: Tensor, rng: Rng) -> Recording:
    return _taken(_camera(rng, (64, 256), (1.5, 10), (45, 70, 95)), face, rng)


def _covered(face: Tensor, rng: Rng) -> Tensor:
    """With something in front of it, which is part of the truth."""
    cover = (12 * smooth_field(rng, SIZE, 4) - 13).clamp(0, 1)
    colour = torch.from_numpy(rng.uniform(0.1, 0.9) + rng.normal(0, 0.08, (len(face), 1, 1)))
    return face.lerp((colour.float() + 0.05 * smooth_field(rng, SIZE, 12)).clamp(0, 1), cover)


_FAMILIES: dict[Callable[[Tensor, Rng], Recording], float] = {
    _motion: 0.2,
    _defocus: 0.11,
    _halved: 0.08,
    _night: 0.09,
    _dark: 0.07,
    _sharpened: 0.07,
    _forwarded: 0.09,
    _video: 0.15,
    _near: 0.14,
}
