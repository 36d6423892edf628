from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import psnr, shrink, tensor
from torch.nn import functional as F

import lineament
from lineament import LenslessCamera, Sensor
from lineament.cameras import masks
from lineament.cameras.setup import Setup
from lineament.files.captures import RawFrame
from lineament.pixels import to_bytes
from lineament.problems.capture import SolvedCapture
from lineament.solvers.periodogram import periodogram
from lineament.solvers.spectrum import fit_spectra
from lineament.solvers.wiener import wiener


def solve(capture, camera, *choices):
    return SolvedCapture.of(RawFrame(capture), camera, *choices)


def record(face, camera):
    return camera.capture(tensor(shrink(face, camera.size[0])), np.random.default_rng(0))


def quality(capture, camera, face):
    return psnr(to_bytes(solve(capture, camera).picture), shrink(face, camera.size[0]))


@pytest.mark.parametrize("sigma", [1e-4, 1e-3, 1e-2])
def test_noise_is_estimated_from_the_capture(face, sigma):
    camera = LenslessCamera(masks.random_mask(256, 5), "circular", sensor=Sensor(read_noise=sigma))
    seen = periodogram(camera.optics, record(face, camera))
    noise = fit_spectra(seen.power, seen.gain, seen.grid).noise(seen.grid)
    assert noise.mean((1, 2)).sqrt().tolist() == pytest.approx([sigma] * 3, rel=0.05)


@pytest.mark.parametrize("transfer", ["linear", "display"])
def test_without_noise_the_solution_is_exact(face, transfer):
    camera = LenslessCamera(masks.random_mask(256, 5), "circular", transfer, gain=1)
    assert quality(record(face, camera), camera, face) > 50


@pytest.mark.parametrize("side", [23, 24])
@pytest.mark.parametrize("boundary", ["circular", "cropped"])
def test_one_pixel_psf_shifts_nothing(face, side, boundary):
    psf = torch.zeros(1, side, side)
    psf[0, side // 2, side // 2] = 1
    camera = LenslessCamera(psf, boundary, gain=1)
    assert quality(record(face, camera), camera, face) > 40


def test_iterative_solution_agrees_with_the_closed_form(face):
    camera = LenslessCamera(masks.random_mask(64), "circular", sensor=Sensor(1e6))
    capture = record(face, camera)
    seen = periodogram(camera.optics, capture)
    spectra = fit_spectra(seen.power, seen.gain, seen.grid)
    direct, stepped = (
        wiener(camera.optics, capture, spectra, v)[0] for v in (None, torch.ones(1, 64, 64))
    )
    torch.testing.assert_close(stepped, direct, atol=5e-3, rtol=0)


@pytest.mark.parametrize(
    ("margin", "electrons", "least"), [(0, 4e6, 22), (0, None, 26), (32, 1e6, 24)]
)
def test_cropped_capture_is_solved(face, margin, electrons, least):
    psf = F.pad(masks.random_mask(128 - 2 * margin), (margin,) * 4)
    camera = LenslessCamera(psf, gain=1, sensor=Sensor(electrons))
    assert quality(record(face, camera), camera, face) > least


@pytest.mark.parametrize("electrons", [1e4, 1e6, None])
def test_a_dense_mask_on_a_dark_ground_loses_nothing_by_not_being_told_so(face, electrons):
    camera = LenslessCamera(masks.random_mask(128), gain=1, sensor=Sensor(electrons))
    scene = np.pad(shrink(face, 96), ((16, 16), (16, 16), (0, 0)))
    told = replace(camera, setup=Setup(field=1))
    assert (
        quality(record(scene, camera), camera, scene)
        > quality(record(scene, told), told, scene) - 0.1
    )


def test_colour_psf_is_solved_per_channel(face):
    camera = LenslessCamera(
        torch.cat([masks.random_mask(64, s) for s in range(3)]),
        "circular",
        gain=1,
        sensor=Sensor(1e8),
    )
    assert quality(record(face, camera), camera, face) > 30


def test_missing_pixels_are_left_out_and_counted(face):
    camera = LenslessCamera(masks.random_mask(128), "circular", gain=1, sensor=Sensor(1e6))
    capture = record(face, camera)
    whole = quality(capture, camera, face)
    capture[1, 5:128:16, 3:128:16] = torch.nan
    assert solve(capture, camera).solution.left_out == 64
    assert quality(capture, camera, face) > whole - 0.5


@pytest.mark.parametrize("unit", [1e-6, 4096])
def test_exposure_does_not_depend_on_the_captures_unit(face, unit):
    camera = LenslessCamera(masks.random_mask(64), "circular", sensor=Sensor(1e6))
    capture = record(face, camera)
    torch.testing.assert_close(
        solve(capture * unit, camera).picture, solve(capture, camera).picture, atol=4e-3, rtol=0
    )


def test_binning_keeps_the_scene_in_place(face):
    psf = F.pad(masks.radial_mask(201, 90), (230, 210, 200, 240))
    camera = LenslessCamera(psf, gain=1, sensor=Sensor(3000))
    scene = F.pad(tensor(face), (200, 185, 180, 205))
    solved = solve(camera.capture(scene, np.random.default_rng(0)), camera)
    assert solved.binning == 2

    def error(down, across):
        return (F.avg_pool2d(scene.roll((down, across), (1, 2)), 2) - solved.picture)[
            :, 100:210, 110:220
        ].std()

    assert all(error(0, 0) < error(*shift) for shift in [(1, 0), (-1, 0), (0, 1), (0, -1)])


def test_another_cameras_psf_is_noticed(face):
    ours, theirs = (
        LenslessCamera(masks.random_mask(256, s), "circular", sensor=Sensor(4e6)) for s in (1, 2)
    )
    assert solve(record(face, ours), ours).solution.mismatch() is None
    assert "does not explain" in solve(record(face, ours), theirs).solution.mismatch()


def test_sizes_that_differ_are_both_named():
    with pytest.raises(lineament.InputError, match=r"30×20.*16×16"):
        solve(torch.rand(3, 20, 30), LenslessCamera(masks.random_mask(16)))


@pytest.mark.parametrize("solver", ["admm", "fista"])
@pytest.mark.parametrize(("margin", "gain"), [(0, -1.25), (32, 1)], ids=["lit", "dark ground"])
def test_iterative_solvers_stay_near_wiener_and_gain_on_a_dark_ground(face, solver, margin, gain):
    camera = LenslessCamera(masks.contour_mask(128, 10), gain=1, sensor=Sensor(2e4))
    scene = np.pad(shrink(face, 128 - 2 * margin), ((margin, margin), (margin, margin), (0, 0)))
    confined = replace(camera, setup=Setup(field=1))
    ours, linear = (
        psnr(to_bytes(solve(record(scene, camera), *how).picture), scene)
        for how in ((camera, solver), (confined, "wiener"))
    )
    assert ours > linear + gain
