"""Random cameras. Each gives a face as the refiner will meet it: captured, solved and aligned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras import masks
from lineament.cameras.distant import DistantCamera, compress
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.sensor import Sensor
from lineament.faces.alignment import Square, crop, inverse
from lineament.methods.evidence import from_passband, from_picture
from lineament.networks.anchor import Evidence
from lineament.networks.refiner import SIZE, describe
from lineament.pixels import (
    blur,
    from_array,
    resize,
    to_array,
    to_bytes,
    to_display,
    to_linear,
    to_rgb,
    warp,
)
from lineament.solvers.frames import Registered, fuse_frames
from lineament.solvers.jpeg import steps_at
from lineament.solvers.passband import Passband
from lineament.solvers.periodogram import periodogram
from lineament.solvers.spectrum import fit_spectra, frequencies
from lineament.solvers.wiener import develop, estimate_noise, wiener
from lineament.training.variation import Rng, log_uniform, shading

_MASKS = 96


@dataclass(frozen=True, eq=False)
class Pair:
    measured: Tensor
    truth: Tensor
    facts: Tensor
    evidence: Callable[[Tensor, float], Evidence] | None = None
    """Given a guess of so many `channels`, and its resolution."""
    channels: int = 3


def degrade(face: Tensor, rng: Rng) -> Pair:
    """A (3, 256, 256) face through a random camera."""
    is_grey = bool((face[0, ::16] == face[2, ::16]).all())
    camera = _lensless if rng.random() < 0.38 else _distant
    pair = camera(face[:1] if is_grey else face, rng)
    return Pair(
        to_rgb(pair.measured), to_rgb(pair.truth), pair.facts, pair.evidence, len(pair.truth)
    )


def _distant(face: Tensor, rng: Rng) -> Pair:
    low, high = [(12, 24), (24, 56), (56, 112), (112, 256)][
        rng.choice(4, p=(0.17, 0.6, 0.15, 0.08))
    ]
    side = SIZE if rng.random() < 0.03 else round(log_uniform(rng, low, high))
    camera = DistantCamera((side, side))
    if rng.random() < 0.6:
        camera = DistantCamera(
            (side, side),
            blur=rng.uniform(0.1, 0.75 if side < 56 else 1.6) * (rng.random() < 0.85),
            sensor=Sensor(read_noise=log_uniform(rng, 1, 8 if side < 56 else 16) / 255, bits=8),
            jpeg=int(rng.triangular(30, 75, 98)) if rng.random() < 0.75 else None,
        )
        if 20 < side < 64 and rng.random() < 0.33:
            fused = _burst(face, camera, rng)
            return _ordinary(fused, Square.whole((2 * side, 2 * side)), face, side)
    square = Square.whole((SIZE, SIZE))
    scene = face
    if rng.random() < 0.25:  # A tilted head: the pixel grid lies askew on the aligned face.
        square = square.moved(turn=rng.normal(0, 0.2))
        scene = warp(face, inverse(square.matrix(SIZE)), (SIZE, SIZE), cv2.BORDER_REFLECT)
    is_clean = camera == DistantCamera(camera.size)
    picture = (
        _shrunk(scene, side, rng)
        if is_clean and rng.random() < 0.25
        else camera.capture(scene, rng)
    )
    if side < 112 and rng.random() < 0.1:  # Someone has enlarged it already.
        side = round(log_uniform(rng, 1.5 * side, SIZE))
        kind = rng.choice(
            [cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC], p=(0.15, 0.35, 0.5)
        )
        picture = from_array(cv2.resize(to_array(picture), (side, side), interpolation=kind))
        picture = compress(picture, int(rng.integers(75, 101)))
    return _ordinary(picture, square.rescaled(side / SIZE), face, side)


def _ordinary(picture: Tensor, square: Square, truth: Tensor, side: int) -> Pair:
    def evidence(guess: Tensor, _: float) -> Evidence:
        return from_picture(picture, square, guess, side)

    return Pair(crop(picture, square, SIZE), truth, describe(False, side), evidence)


def _shrunk(scene: Tensor, side: int, rng: Rng) -> Tensor:
    """By another of the filters that software has."""
    kinds = Image.Resampling.BOX, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS
    image = Image.fromarray(to_bytes(scene).squeeze())
    return from_array(np.asarray(image.resize((side, side), kinds[rng.integers(len(kinds))])))


def _burst(face: Tensor, camera: DistantCamera, rng: Rng) -> Tensor:
    """Several frames of a face that moves a little, registered almost exactly, and fused."""
    side, frames = camera.size[0], []
    steps = steps_at(camera.jpeg) if camera.jpeg else None
    scene = resize(face, (3 * side, 3 * side))  # As good as the whole face, and quicker to move.
    for number in range(int(rng.integers(3, 17))):
        motion = Square.whole(camera.size).moved(
            complex(*rng.uniform(-1, 1, 2)) / side * (number > 0)
        )
        moved = warp(scene, motion.rescaled(3).matrix(3 * side), (3 * side, 3 * side))
        found = motion.moved(complex(*rng.normal(0, 0.03, 2)) / side)
        matrix = found.rescaled(2).matrix(side)
        frames.append(Registered(camera.capture(moved, rng), matrix, steps=steps))
    return fuse_frames(frames, resize(frames[0].pixels, (2 * side, 2 * side)))


def _lensless(face: Tensor, rng: Rng) -> Pair:
    ideal = rng.random() < 0.65  # The face fills the field, and the model is exact.
    camera, strength = _camera(
        int(rng.integers(_MASKS // 2 if ideal and rng.random() < 0.85 else _MASKS))
    )
    square = Square.whole((SIZE, SIZE))
    scene = face
    if not ideal:
        if rng.random() < 0.6:
            scene = face = to_display(to_linear(face) * shading(rng, SIZE))
        if rng.random() < 0.5:
            scene = blur(scene, rng.uniform(0.3, 1.8))
        side = int(rng.integers(110, 230))
        square = Square(square.centre, side).moved(turn=rng.normal(0, 0.06))
        border = cv2.BORDER_CONSTANT if rng.random() < 0.6 else cv2.BORDER_REFLECT
        scene = warp(
            resize(scene, (side, side)), inverse(square.matrix(side)), (SIZE, SIZE), border
        )
    # The light is set against the mask's strength, so that every mask covers the same range.
    low, high = [(3e4, 2e5), (2e5, 8e6), (8e6, 1e10)][rng.choice(3, p=(0.13, 0.77, 0.1))]
    electrons = max(log_uniform(rng, low, high) / strength, 300)
    if rng.random() < 0.07:
        camera = replace(camera, transfer="display")
    capture = camera.optics.forward(camera.light(scene))
    if not ideal and rng.random() < 0.45:
        capture = _staircase(capture, electrons, rng)
    capture = Sensor(electrons).read(capture, rng)
    seen = periodogram(camera.optics, capture)
    spectra = fit_spectra(seen.power, seen.gain, seen.grid)
    if not ideal:
        spectra = spectra.noisier(log_uniform(rng, 0.4, 2.5))
    picture, _ = wiener(camera.optics, capture, spectra)
    passband = Passband(picture, camera.optics, spectra, camera.transfer == "linear")
    if passband.is_linear:
        picture = develop(picture, estimate_noise(seen, spectra))
    measured = picture if ideal else crop(picture, square, SIZE)
    return Pair(
        measured, face, describe(True, square.side), partial(from_passband, passband, square)
    )


def _staircase(capture: Tensor, electrons: float, rng: Rng) -> Tensor:
    """Coarse quantisation, after binning.

    Where a capture is darkest, too little noise is left to dither the rounding. Its steps
    survive the averaging, and come out of the solver as coloured arcs.
    """
    noise = (float(capture.max()) / electrons) ** 0.5
    step = min(float(capture.max() - capture.min()) / 12, rng.uniform(2, 7) * noise) + 1e-9
    levels = (capture - capture.amin((1, 2), keepdim=True)) / step
    return capture - rng.uniform(0.1, 0.3) * step * (2 * np.pi * levels).sin() * (-levels / 2).exp()


@cache
def _camera(index: int) -> tuple[LenslessCamera, float]:
    """One of a fixed set of cameras, and its |H|² where faces differ, against a random mask's.

    The first half have random masks of single pixels. None has the benchmark's.
    """
    rng, seed = np.random.default_rng([1, index]), 1000 + index
    size = int(rng.integers(50, 110)) * 2
    if index < _MASKS // 2:
        mask = masks.random_mask(SIZE, seed)
    elif index % 6 < 3:
        mask = masks.radial_mask(size, int(rng.integers(60, 200)), seed)
    elif index % 6 == 3:
        mask = masks.zone_mask(size, rng.uniform(6, 20))
    elif index % 6 == 4:
        mask = masks.contour_mask(size, rng.uniform(8, 30), seed)
    else:
        cell = int(rng.integers(2, 4))
        mask = masks.random_mask(size // cell, seed).kron(torch.ones(1, cell, cell))
    before = (SIZE - mask.shape[-1]) // 2
    psf = F.pad(mask, (before, SIZE - mask.shape[-1] - before) * 2)
    if index >= _MASKS // 2:
        psf = blur(psf, rng.uniform(0.3, 1.0))
    camera = LenslessCamera(psf, "circular")
    band = (frequencies((SIZE, SIZE)) - 0.08).abs() < 0.03
    return camera, float(camera.optics.transfer[0][band].abs().square().mean()) * SIZE**2
