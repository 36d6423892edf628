"""Lensless frames as sensors and their software save them."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.io
import tifffile
import torch
from helpers import psnr, shrink
from torch.nn import functional as F

import lineament
from lineament.cameras import masks
from lineament.cameras.readout import Readout
from lineament.cameras.setup import Setup
from lineament.files.captures import RawFrame, read_frame
from lineament.pixels import to_bytes
from lineament.problems.capture import SolvedCapture

PSF = F.pad(masks.radial_mask(64, 60), (32,) * 4)[0].numpy()


@pytest.fixture(scope="module")
def scene(face):
    return np.pad(shrink(face, 80), ((24, 24), (24, 24), (0, 0)))


@pytest.fixture(scope="module")
def light(scene):
    capture = lineament.simulate(
        scene, lineament.lensless_camera(PSF, sensor=lineament.Sensor(2e5))
    )
    return capture / capture.max()


def picture(capture, psf=PSF, **options):
    solved = SolvedCapture.of(read_frame(capture), lineament.lensless_camera(psf, **options))
    return np.broadcast_to(to_bytes(solved.picture), (128, 128, 3))


def mosaic(rgb, pattern):
    raw = np.zeros((2 * len(rgb), 2 * rgb.shape[1]), rgb.dtype)
    for place, colour in enumerate(pattern):
        raw[place // 2 :: 2, place % 2 :: 2] = rgb[..., "RGB".index(colour)]
    return raw


def test_grey_colour_and_alpha_in_any_pairing(light, scene):
    expected = picture(light)
    assert psnr(expected[30:98, 30:98], scene[30:98, 30:98]) > 20
    rgba = np.dstack([PSF] * 3 + [np.ones_like(PSF)])
    assert psnr(picture(np.dstack([light, np.ones_like(PSF)]), rgba), expected) > 50
    tinted = PSF[..., None] * np.float32([1, 0.8, 0.5])
    assert psnr(picture(light[..., 1], tinted), picture(light[..., 1])) > 45


def test_matlab_and_numpy_archives_with_notes_beside_the_frame(light, tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"frame": light, "exposure": 15})
    np.savez(tmp_path / "x.npz", frame=light, gains=[1, 2, 3])
    for name in ("x.mat", "x.npz"):
        assert np.array_equal(read_frame(tmp_path / name).values.permute(1, 2, 0), light)
    np.savez(tmp_path / "two.npz", frame=light, psf=PSF)
    with pytest.raises(lineament.InputError, match="frame, psf"):
        read_frame(tmp_path / "two.npz")


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG"])
def test_bayer_mosaic(light, pattern):
    raw, psf = mosaic(light, pattern), mosaic(np.dstack([PSF] * 3), pattern)
    assert psnr(picture(raw, psf, bayer=pattern), picture(light)) > 45


def test_mosaic_without_its_pattern_names_the_option(light):
    with pytest.raises(lineament.InputError, match="--bayer"):
        picture(mosaic(light * np.float32([0.6, 1, 0.5]), "RGGB"), np.kron(PSF, np.ones((2, 2))))


def test_dng_brings_its_own_pattern_and_levels(light, tmp_path):
    counts = mosaic((light * 3000 + 256).round().astype(np.uint16), "GRBG")
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (1, 0, 2, 1)),
        (50714, "H", 1, 256),
        (50717, "H", 1, 4095),
    ]
    tifffile.imwrite(tmp_path / "x.dng", counts, photometric="cfa", extratags=tags, metadata=None)
    reading = Readout().read(read_frame(tmp_path / "x.dng"))
    assert reading.pitch == 2
    np.testing.assert_allclose(
        reading.light.permute(1, 2, 0), light * 3000 / (4095 - 256), atol=2e-4
    )


def test_hot_dead_and_missing_pixels_are_counted_and_do_no_harm(light):
    spoiled = light.copy()
    spoiled[10:120:20, 15:120:20, 0], spoiled[60, 61], spoiled[70, 50] = 3, 0, np.nan
    assert (
        SolvedCapture.of(read_frame(spoiled), lineament.lensless_camera(PSF)).solution.left_out
        == 38
    )
    assert psnr(picture(spoiled), picture(light)) > 33


@pytest.mark.parametrize("white", [255, 4095])
def test_saturated_pixels_stay_out_of_the_fit(light, scene, white):
    counts = (
        (light * white * 1.12)
        .round()
        .clip(0, white)
        .astype(np.uint8 if white == 255 else np.uint16)
    )
    solved = SolvedCapture.of(read_frame(counts), lineament.lensless_camera(PSF))
    assert solved.solution.left_out == (counts == white).any(2).sum() > 300
    # With the field stated both take one solver; a clipped frame would otherwise pass for a room's.
    camera = replace(lineament.lensless_camera(PSF), setup=Setup(field=1))
    left_out, kept = (
        psnr(to_bytes(SolvedCapture.of(read_frame(x), camera).picture), scene)
        for x in (counts, counts.astype(np.float32))
    )
    assert left_out > kept + 0.5


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_reading_undoes_recording(turn, mirror):
    readout = Readout(64, 1023, "GBRG", (2, 1, 1.5), turn, mirror)
    upright = torch.rand(3, 10, 14) * 0.9
    torch.testing.assert_close(
        readout.read(RawFrame(readout.record(upright)), False).light, upright
    )
