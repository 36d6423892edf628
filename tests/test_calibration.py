"""A simulated real camera, known only through its own frames."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import psnr, shrink, tensor
from PIL import Image, ImageFilter
from torch.nn import functional as F

import lineament
from lineament.cameras import masks
from lineament.cameras.readout import Readout
from lineament.cameras.setup import Setup
from lineament.faces.alignment import Square, crop
from lineament.networks.downloads import file_hash
from lineament.networks.weight_files import SHIPPED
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


@pytest.fixture
def tune(cli, calibrated, face, tmp_path):
    """Gives the tuned camera. Its captures are out of focus, which no camera file can say."""
    for folder in ("faces", "captures"):
        (tmp_path / folder).mkdir()
    for n in range(4):
        face.rotate(2 * n - 3, Image.BICUBIC).save(tmp_path / f"faces/{n}.png")
        np.save(tmp_path / f"captures/{n}.npy", unfocused(face.rotate(2 * n - 3, Image.BICUBIC), n))

    def call(*options):
        command = "train", "camera", calibrated, tmp_path / "faces", "--batch", 2, *options
        assert cli(*command, "-o", tmp_path / "tuned")[0] == 0
        return lineament.load_camera(tmp_path / "tuned/camera.toml")

    return call


def unfocused(face, seed):
    return shoot(staged(face.filter(ImageFilter.GaussianBlur(3))), seed)


def test_tuning_on_real_pairs_brings_a_new_capture_nearer_the_truth(
    tune, calibrated, plain, face, tmp_path, monkeypatch
):
    monkeypatch.setattr("lineament.training.loop._WARM_UP_STEPS", 3)
    tuned = tune("--captures", tmp_path / "captures", "--truths", tmp_path / "faces", "--steps", 40)

    def likeness(camera):
        """Of the edges, which exposure does not change."""
        (found,) = plain.restore(unfocused(face, 9), camera).faces
        square = Square.from_corners(found.record.square).rescaled(256 / 240, 40 + 40j)
        pair = tensor(shrink(found.array, 256)), crop(tensor(face), square, 256)
        edges = [(blur(x, 1) - blur(x, 4))[:, 64:224, 64:192].flatten() for x in pair]
        return float(torch.corrcoef(torch.stack(edges))[0, 1])

    before, after = likeness(lineament.load_camera(calibrated)), likeness(tuned)
    assert after > before + 0.02


def test_tuning_on_simulated_pairs_spares_another_recipes_refiner(tune, plain, face, tmp_path):
    (tmp_path / "tuned").mkdir()
    other = Path(shutil.copy(SHIPPED / "refiner.safetensors", tmp_path / "tuned"))
    for steps in (1, 2):
        camera = tune("--pairs", 2, "--steps", steps)
    assert other.read_bytes() == (SHIPPED / other.name).read_bytes()
    used = plain.restore(shoot(staged(face)), camera).record.models["refiner"]
    assert used == file_hash(tmp_path / "tuned/camera-refiner.safetensors") != file_hash(other)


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
