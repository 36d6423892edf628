"""The main job on real captures and photographs, and the benchmark's floors on a sample."""

import json

import numpy as np
import pytest
from helpers import identity, is_grey, psnr, shrink
from PIL import Image

import lineament
from lineament import Restorer, Settings


@pytest.fixture(scope="module")
def radial(real):
    return lineament.lensless_camera(real / "radial-mask/psf.tiff")


@pytest.mark.parametrize("person", ["00006", "00029", "00113"])
def test_real_capture_gives_one_upright_well_exposed_face(restorer, real, radial, person):
    (found,) = restorer.restore(real / f"radial-mask/{person}-15ms.tiff", radial).faces
    across, down = found.landmarks[1] - found.landmarks[0]
    assert 160 < across < 230
    assert abs(down) < 30
    assert 90 < found.array[400:800, 350:680].mean() < 215
    assert found.reliable


def test_real_capture_is_the_same_person(restorer, plain, real, radial, judge):
    (found,) = restorer.restore(real / "radial-mask/00006-15ms.tiff", radial).faces
    (truth,) = plain.restore(real / "radial-mask/00006-truth.jpg").faces
    assert identity(judge, found.array, truth.array) > 0.79


def test_psf_from_another_distance_is_rescaled(plain, real, radial, judge):
    camera = lineament.lensless_camera(real / "radial-mask/psf-wrong-distance.tiff")
    wrong, right = (
        plain.restore(real / "radial-mask/00029-15ms.tiff", c) for c in (camera, radial)
    )
    assert (wrong.record.solution.psf_scale, right.record.solution.psf_scale) == (
        pytest.approx(0.9, abs=0.02),
        1,
    )
    assert identity(judge, wrong.faces[0].array, right.faces[0].array) > 0.75


def test_diffuser_shows_a_hand_and_no_face(plain, real):
    result = plain.restore(
        real / "diffuser/hand.tif", lineament.lensless_camera(real / "diffuser/psf.tif")
    )
    assert result.status == "no_face"
    scene = np.asarray(
        Image.fromarray(result.scene.array).convert("L").resize((100, 75), Image.BOX)
    )
    palm, thumb, beside = scene[38:44, 54:62], scene[22:26, 57:59], scene[15:30, 20:40]
    assert min(palm.mean(), thumb.mean()) > beside.mean() + 70


def test_solvay_conference(with_yunet, real):
    result = Restorer(Settings(detail=0)).restore(real / "photos/solvay-1927.png")
    assert (len(result.faces), result.record.finder) == (29, "yunet")
    assert all(is_grey(face.array) for face in [*result.faces, result.scene])


@pytest.mark.parametrize("mood", ["neutral", "smiling"])
def test_distant_portrait_is_more_like_the_person_than_bicubic(restorer, plain, real, judge, mood):
    portrait = Image.open(real / f"photos/london-001-{mood}.jpg")
    (truth,) = plain.restore(portrait).faces
    side = round(portrait.width * 11 / np.linalg.norm(truth.landmarks[1] - truth.landmarks[0]))
    bicubic = Restorer(Settings(method="linear"), restorer.networks)
    # One score swings by 0.05 with where the pixels fall on the face, so five sizes are averaged.
    pictures = [shrink(portrait, side + step) for step in range(-2, 3)]
    ours, theirs = (
        np.mean([identity(judge, method.restore(x).faces[0].array, truth.array) for x in pictures])
        for method in (restorer, bicubic)
    )
    assert ours > theirs + 0.05


@pytest.mark.parametrize("side", [512, 1024])
def test_sharp_face_comes_back_as_it_was(restorer, shared, side):
    for path in sorted((shared / "data/train/ffhq1024").iterdir())[:3]:
        sharp = shrink(Image.open(path), side)
        assert psnr(restorer.restore(sharp, aligned=True).faces[0].array, sharp) > 38


def test_evaluate_shows_the_gain_over_each_baseline(restorer, cli, shared, tmp_path):
    status, lines, _ = cli(
        "evaluate", shared / "data/test/ffhq256", "--limit", 10, "--methods", "baseline,anchored",
        "--conditions", "paper,dim,clean-32,cctv-44", "--prior", shared / "data/train/ffhq256",
        "--recogniser", shared / "models/arcface-casia.onnx", "-o", tmp_path,
    )  # fmt: skip
    assert status == 0
    assert any("clean-32" in line and "anchored" in line for line in lines)
    summary = json.loads((tmp_path / "evaluation.json").read_text())["summary"]
    scores = {(row["condition"], row["method"]): row["identity"] for row in summary}
    assert scores["paper", "anchored"] > 0.98
    for name in ("dim", "clean-32", "cctv-44"):
        assert scores[name, "anchored"] > scores[name, "baseline"] + 0.05
