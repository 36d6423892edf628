"""A simulated real camera, known only through its own frames."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import psnr, shrink
from PIL import Image
from torch.nn import functional as F

import lineament
from lineament.cameras import masks
from lineament.cameras.readout import Readout
from lineament.cameras.setup import Setup
from lineament.pixels import blur, to_array

AXIS = torch.linspace(-1, 1, 160)
SHADING = torch.exp(-0.9 * (AXIS - 0.25) ** 2 - 0.4 * AXIS[:, None] ** 2)[None]
EXACT = lineament.LenslessCamera(
    blur(F.pad(masks.contour_mask(96, 12), (32,) * 4), 0.5),
    sensor=lineament.Sensor(3e4, 4e-4),
    setup=Setup(Readout(256, 4095, "RGGB", (1.8, 1, 1.4), turn=180), shading=SHADING),
)


def counts(light, seed):
    """As the sensor stores it: 12 bits in 16, with hot pixels that are always in one place."""
    read = EXACT.sensor.read(light, np.random.default_rng(seed))
    raw = to_array(EXACT.setup.readout.record(read))[..., 0]
    raw[tuple(np.random.default_rng(0).integers(320, size=(2, 30)))] += 900
    return raw.round().clip(0, 4095).astype(np.uint16)


def shoot(scene, seed=0):
    plain = replace(EXACT, sensor=lineament.Sensor(), setup=Setup(shading=SHADING))
    light = torch.from_numpy(lineament.simulate(scene, plain)).permute(2, 0, 1)
    return counts(light * 0.6 / light.max(), seed)


def staged(face):
    return np.pad(shrink(face, 120), ((20, 20), (20, 20), (0, 0)))


@pytest.fixture
def calibrated(cli, tmp_path):
    for kind in ("point", "dark", "white"):
        (tmp_path / kind).mkdir()
    for n in range(4):
        np.save(tmp_path / f"point/{n}.npy", counts(0.6 * EXACT.psf / EXACT.psf.max(), n))
        np.save(tmp_path / f"dark/{n}.npy", counts(0 * EXACT.psf, 10 + n))
        np.save(tmp_path / f"white/{n}.npy", shoot(np.ones((160, 160)), 20 + n))
    frames = (tmp_path / "point", "--dark", tmp_path / "dark", "--white", tmp_path / "white")
    sensor = ("--bayer", "rggb", "--white-level", 4095, "--turn", 180)
    assert cli("camera", "calibrate", *frames, *sensor, "-o", tmp_path / "camera")[0] == 0
    return tmp_path / "camera/camera.toml"


def test_calibration_finds_the_cameras_own_figures(calibrated):
    camera = lineament.load_camera(calibrated)
    assert camera.setup.readout.black_level == pytest.approx(256, abs=0.5)
    assert camera.setup.readout.balance == pytest.approx((1.8, 1, 1.4), rel=0.01)
    assert 2e4 < camera.sensor.electrons < 6e4
    error = camera.setup.shading_at((160, 160)) - SHADING
    assert error[:, 20:140, 20:140].abs().max() < 0.08


def test_calibrated_camera_is_as_good_as_the_exact_one(calibrated, plain, face):
    capture = shoot(staged(face))
    exact, found = (
        plain.restore(capture, c).scene.array for c in (EXACT, lineament.load_camera(calibrated))
    )
    exact, found = (psnr(x[160:1120, 160:1120], shrink(face, 120)) for x in (exact, found))
    assert exact > 20
    assert found > exact - 1


def test_side_lit_face_keeps_its_lighting(calibrated, plain, face):
    lit = (staged(face) * np.linspace(1.15, 0.3, 160)[:, None]).clip(0, 255).astype(np.uint8)
    scene = np.asarray(
        shrink(plain.restore(shoot(lit), lineament.load_camera(calibrated)).scene.array, 160)
    )
    ratios = [x[70:100, 55:70].mean() / x[70:100, 90:105].mean() for x in (scene, lit)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.06)


def test_saturated_point_source_is_refused(cli, tmp_path):
    np.save(tmp_path / "point.npy", counts(3 * EXACT.psf / EXACT.psf.max(), 0))
    status, _, (error,) = cli(
        "camera", "calibrate", tmp_path / "point.npy", "--white-level", 4095, "-o", tmp_path
    )
    assert (status, "shorten the exposure" in error) == (1, True)


@pytest.mark.parametrize("real_pairs", [False, True])
def test_tuned_refiner_is_used_by_its_camera(cli, calibrated, plain, face, tmp_path, real_pairs):
    for folder in ("faces", "captures"):
        (tmp_path / folder).mkdir()
    for n in range(3):
        face.rotate(n).save(tmp_path / f"faces/{n}.png")
        np.save(tmp_path / f"captures/{n}.npy", shoot(staged(face.rotate(n)), n))
    source = (
        ("--captures", tmp_path / "captures", "--truths", tmp_path / "faces")
        if real_pairs
        else ("--pairs", 2)
    )
    assert (
        cli(
            "train",
            "camera",
            calibrated,
            tmp_path / "faces",
            *source,
            "--steps",
            3,
            "--batch",
            2,
            "-o",
            tmp_path / "tuned",
        )[0]
        == 0
    )
    general, tuned = (
        plain.restore(shoot(staged(face)), lineament.load_camera(path))
        for path in (calibrated, tmp_path / "tuned/camera.toml")
    )
    assert general.record.models["refiner"] != tuned.record.models["refiner"]
    assert 35 < psnr(tuned.faces[0].array, general.faces[0].array) < 90


def test_shading_from_real_faces_lifts_the_dark_side(cli, plain, real, tmp_path):
    folder = real / "radial-mask"
    faces = [part for path in sorted(folder.glob("*15ms.tiff")) for part in ("--faces", path)]
    assert cli("camera", "calibrate", folder / "psf.tiff", *faces, "-o", tmp_path)[0] == 0
    (found,) = plain.restore(
        folder / "00006-15ms.tiff", lineament.load_camera(tmp_path / "camera.toml")
    ).faces
    truth = np.asarray(Image.open(folder / "00006-truth.jpg").resize((1024, 1024)))
    left, true_left = (
        x[200:800, 90:200].mean() / x[400:700, 400:700].mean() for x in (found.array, truth)
    )
    assert left > 0.7 * true_left
