"""Trying a camera of one's own: simulating it in a room, and scoring it."""

import json

import numpy as np
import pytest
from helpers import likeness, shrink, tensor
from PIL import Image
from rooms import PSF, counts, shoot
from skimage.metrics import structural_similarity

import lineament
from lineament.cameras.design import Design
from lineament.evaluation.measures import ssim
from lineament.evaluation.truths import Place


@pytest.fixture
def camera_file(tmp_path):
    np.save(tmp_path / "psf.npy", PSF)
    (path := tmp_path / "camera.toml").write_text('version = 1\n[psf]\nfile = "psf.npy"')
    return path


def summary(folder):
    rows = json.loads((folder / "evaluation.json").read_text())["summary"]
    return {(row["condition"], row["method"]): row for row in rows}


def test_simulate_lights_the_room_of_a_cropped_camera_alone(cli, face, camera_file, tmp_path):
    def capture(name, *options):
        psf = "--psf", tmp_path / "psf.npy"
        assert cli("simulate", tmp_path / "x.png", *psf, *options, "-o", tmp_path / name)[0] == 0
        return np.load(next((tmp_path / name).glob("*.npy")))

    face.save(tmp_path / "x.png")
    lit, dark = capture("lit"), capture("dark", "--no-room")
    assert (lit >= dark - 1e-6).all()
    assert lit[0, 0].mean() > 2 * dark[0, 0].mean()
    assert np.allclose(dark, lineament.simulate(face, lineament.lensless_camera(PSF)), atol=1e-6)
    circular = "--boundary", "circular"
    assert np.array_equal(capture("a", *circular), capture("b", *circular, "--no-room"))
    light = lineament.restore(lit, lineament.load_camera(camera_file), method="linear").light
    assert likeness(light[:, 20:140].clip(0) ** 0.45, shrink(face, 120)) > 0.9


def test_evaluate_scores_a_design_on_black_and_in_a_room(cli, shared, camera_file, tmp_path):
    status, _, errors = cli(
        "evaluate", shared / "data/train/ffhq1024", "--limit", 2, "--camera", camera_file,
        "--methods", "baseline,inferred", "--recogniser", shared / "models/arcface-ms1m.onnx",
        "-o", tmp_path / "out",
    )  # fmt: skip
    assert status == 0, errors
    identity = {key: row["identity"] for key, row in summary(tmp_path / "out").items()}
    assert identity["dark", "inferred"] > identity["room", "inferred"] > 0.5
    assert identity["room", "inferred"] > identity["room", "baseline"] + 0.03


def test_evaluate_aligns_real_captures_with_their_truths(cli, shared, face, camera_file, tmp_path):
    (folder := tmp_path / "captures").mkdir()
    np.save(folder / "07-10ms.npy", counts(shoot(face.rotate(180), 0.02)))
    face.save(folder / "07-truth.png")
    status, lines, errors = cli(
        "evaluate", folder, "--truths", folder, "--camera", camera_file, "--methods", "wiener,admm",
        "--recogniser", shared / "models/arcface-ms1m.onnx", "-o", tmp_path / "out",
    )  # fmt: skip
    assert status == 0, errors
    assert any("SSIM" in line for line in lines)
    for solver in ("wiener", "admm"):
        row = summary(tmp_path / "out")["real", solver]
        assert row["psnr"] > 22
        assert row["ssim"] > 0.55


@pytest.mark.parametrize("seed", range(4))
def test_a_truth_is_placed_at_any_size_and_way_round(face, seed):
    rng = np.random.default_rng(seed)
    side, (x, y) = int(rng.integers(70, 150)), rng.integers(0, 50, 2)
    scene = Image.new("RGB", (240, 200), (30, 30, 30))
    scene.paste(shrink(face.transpose(int(rng.integers(7))), side), (int(x), int(y)))
    place = Place.of(tensor(face), tensor(scene))
    centre = place.matrix @ (127.5, 127.5, 1)
    assert centre == pytest.approx((x + (side - 1) / 2, y + (side - 1) / 2), abs=0.3)
    assert likeness(place.cut(tensor(scene), tensor(face)), tensor(face)) > 0.97


def test_ssim_is_scikit_images(face):
    truth, other = tensor(face), tensor(shrink(shrink(face, 40), 256))
    theirs = structural_similarity(
        other.numpy(), truth.numpy(), channel_axis=0, data_range=1, gaussian_weights=True,
        use_sample_covariance=False,
    )  # fmt: skip
    assert ssim(other, truth) == pytest.approx(theirs, abs=1e-3)


def test_a_zone_plates_edges_lie_at_its_constant_times_the_roots():
    cells, side = Design("zone", (240, 320), 6, 1200, 24, 1000, 4e5, 0, constant=200).pattern
    row = cells[len(cells) // 2, len(cells) // 2 :].numpy() > 0.5
    edges = (np.flatnonzero(np.diff(row)) + 1) * side
    assert edges[:6] == pytest.approx(200 * np.sqrt(np.arange(6) + 0.5), abs=side)
