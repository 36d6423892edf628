"""The main job, on pictures that installed packages provide."""

import numpy as np
import pytest
import torch
from helpers import ASTRONAUT_EYES, is_grey, psnr, shrink, tensor
from PIL import Image, ImageFilter
from scipy import ndimage

import lineament
from lineament import Restorer, Sensor, Settings
from lineament.faces.alignment import Square
from lineament.problems.photograph import Photograph
from lineament.problems.problem import face_problem
from lineament.problems.solved import View


def lensless(electrons, **choices):
    mask = lineament.random_mask(256, seed=7)
    return lineament.lensless_camera(mask, boundary="circular", sensor=Sensor(electrons), **choices)


def variant(restorer, **settings):
    return Restorer(Settings(**settings), restorer.networks)


def fine_contrast(array):
    grey = array[320:896, 256:768].mean(2)
    return (ndimage.gaussian_filter(grey, 1) - ndimage.gaussian_filter(grey, 2)).std()


@pytest.mark.parametrize("camera", [None, lensless(4e6, gain=1)], ids=["distant", "lensless"])
def test_each_level_adds_what_it_should(restorer, face, camera):
    capture = lineament.simulate(face, camera or lineament.DistantCamera((40, 40)))
    measured, inferred, synthesised = (
        variant(restorer, **settings).restore(capture, camera, aligned=True).faces[0]
        for settings in ({"method": "linear"}, {"detail": 0}, {})
    )
    assert [f.level for f in (measured, inferred, synthesised)] == [
        "measured",
        "inferred",
        "synthesised",
    ]
    assert synthesised.array.shape == (1024, 1024, 3)
    assert psnr(inferred.array, face) > psnr(measured.array, face) + 0.7
    assert psnr(synthesised.array, face) > psnr(inferred.array, face) - 1.5
    assert fine_contrast(synthesised.array) > (1.25 if camera else 2) * fine_contrast(
        inferred.array
    )
    # Synthesis leaves what was measured alone.
    assert psnr(synthesised.array, shrink(inferred.array, 32)) > 42
    assert synthesised.reliable
    assert synthesised.residual < 1.6


@pytest.mark.parametrize("side", [16, 32, 44])
def test_measured_ipd_follows_the_pixels(plain, face, side):
    (found,) = plain.restore(shrink(face, side), aligned=True).faces
    assert found.measured_ipd == pytest.approx(side / 4, rel=0.2)
    assert found.reliable == (side > 24)


def test_measured_ipd_falls_with_light_and_blur(plain, face):
    cameras = [lensless(electrons, gain=1) for electrons in (None, 4e6, 4e5, 4e4)]
    by_light = [plain.restore(lineament.simulate(face, c), c, aligned=True) for c in cameras]
    by_blur = [
        plain.restore(face.filter(ImageFilter.GaussianBlur(r)), aligned=True) for r in (0, 2, 4)
    ]
    for results in (by_light, by_blur):
        ipds = [result.faces[0].measured_ipd for result in results]
        assert all(np.divide(ipds[:-1], ipds[1:]) > 1.15), ipds


def test_enlarged_face_is_treated_at_its_true_resolution(plain, face):
    (found,) = plain.restore(shrink(shrink(face, 40), 600), aligned=True).faces
    assert found.measured_ipd == pytest.approx(10, rel=0.3)


def test_too_little_signal_gets_no_synthesis(restorer, face):
    (found,) = restorer.restore(shrink(face, 14), aligned=True).faces
    assert (found.level, found.reliable) == ("inferred", False)


def test_eye_and_skin_colour_stay_as_measured_in_noise(restorer, face):
    camera = lineament.DistantCamera((64, 64), sensor=Sensor(read_noise=8 / 255, bits=8))
    (found,) = restorer.restore(lineament.simulate(face, camera), aligned=True).faces
    got, truth = (np.asarray(shrink(x, 256).convert("YCbCr"), float) for x in (found.array, face))
    for part in (np.s_[112:128, 84:106], np.s_[112:128, 150:172], np.s_[140:165, 80:105]):
        assert np.abs((got - truth)[part].mean((0, 1))[1:]).max() < 3


@pytest.mark.parametrize("turn", [0, 15])
def test_a_clean_picture_comes_back_through_its_camera_and_noise_does_not(plain, face, turn):
    scene = Image.fromarray(np.pad(face, ((32, 32), (32, 32), (0, 0)), "edge"))
    small = np.asarray(shrink(scene.rotate(turn, Image.BICUBIC), 48))
    noisy = (small + np.random.default_rng(0).normal(0, 6, small.shape)).clip(0, 255)
    errors = []
    for given in (small, noisy.astype(np.uint8)):
        result = plain.restore(given)
        assert result.faces[0].residual < 1.3
        again = shrink(result.scene.array, 48)
        errors.append((np.asarray(again, float) - given)[18:34, 18:30].std())
    assert errors[0] < 1.6
    assert errors[1] > 4


@pytest.mark.parametrize("jpeg", [None, 40, 72, 90])
def test_the_truth_agrees_with_its_capture_and_its_mirror_image_does_not(face, jpeg):
    camera = lineament.DistantCamera((44, 44), 0.5, Sensor(read_noise=4 / 255, bits=8), jpeg)
    photograph = Photograph.of(tensor(lineament.simulate(face, camera)))
    problem = face_problem([View(photograph, Square.whole((44, 44)))])
    assert problem.observation.camera.jpeg == pytest.approx(jpeg, abs=1)
    assert 0.6 < problem.residual(tensor(face)) < 1.5
    assert problem.residual(tensor(face).flip(2)) > 4


def test_variants_differ_only_in_what_was_not_measured(restorer, face, tmp_path):
    small = shrink(face, 32)
    result = variant(restorer, variants=2, stages=True).restore(small, aligned=True)
    (found,) = result.faces
    assert np.array_equal(found.array, restorer.restore(small, aligned=True).faces[0].array)
    first, second = (found.extras[f"variant{number}"].array for number in (1, 2))
    assert psnr(first, second) < 33
    assert min(psnr(first, small), psnr(second, small)) > psnr(found.array, small) - 4
    other = variant(restorer, variants=1, seed=1).restore(small, aligned=True).faces[0]
    assert psnr(other.extras["variant1"].array, first) < 33
    files = lineament.read_record(result.save(tmp_path, "x")).faces[0].extras
    levels = [Image.open(tmp_path / file).info["lineament:level"] for file in files.values()]
    assert levels == ["measured", "inferred", "synthesised", "synthesised"]


def test_the_map_follows_what_was_done(restorer, face):
    def colours(side, **settings):
        mapper = variant(restorer, map=True, **settings)
        drawn = mapper.restore(shrink(face, side), aligned=True).faces[0].extras["map"].array
        drawn = drawn[300:850, 300:724].astype(float)
        strongest = drawn.argmax(2)
        return [float((strongest == channel).mean()) for channel in range(3)]

    assert colours(32, method="linear") == [0, 0, 1]
    assert colours(32, detail=0)[0] == 0 < colours(32, detail=0)[1]
    assert colours(32)[0] > colours(96)[0]
    assert colours(32)[2] < colours(96)[2] < colours(256)[2]


def test_grey_stays_grey(restorer, face):
    result = restorer.restore(shrink(face, 60).convert("L").convert("RGB"))
    assert result.faces[0].level == "synthesised"
    assert is_grey(result.faces[0].array)
    assert is_grey(result.scene.array)


def test_every_kind_of_picture_in_memory_gives_one_result(plain, face, tmp_path):
    small = shrink(face, 44)
    small.save(tmp_path / "small.png")
    array = np.asarray(small)
    expected = plain.restore(tmp_path / "small.png", aligned=True).faces[0].array
    for source in (
        small,
        array,
        array / 255,
        array * np.uint16(257),
        tensor(small),
        tensor(small)[None],
        torch.tensor(array),
    ):
        got = plain.restore(source, aligned=True).faces[0].array
        assert psnr(got, expected) > 50


def test_scene_changes_only_around_the_face_and_has_no_seam(restorer, astronaut):
    small = shrink(astronaut, 128)
    result = restorer.restore(small)
    measured = variant(restorer, method="linear").restore(small, box=(0, 100, 20, 20))
    assert measured.status == "no_face"
    assert result.scene.array.shape == (512, 512, 3)
    change = result.scene.array.astype(float) - measured.scene.array
    assert not change[230:].any()
    assert np.abs(change[80:150, 190:260]).mean() > 2
    assert np.abs(ndimage.gaussian_filter(change, (6, 6, 0))).max() < 5


def test_alpha_is_kept_in_the_scene(plain, face):
    picture = shrink(face, 64)
    picture.putalpha(Image.linear_gradient("L").resize((64, 64)))
    alpha = plain.restore(picture).scene.array[..., 3]
    assert psnr(alpha, picture.getchannel("A")) > 45


@pytest.mark.parametrize("turns", [0, 2, 1, 3])
def test_lensless_face_is_found_and_turned_upright(plain, face, turns):
    camera = lensless(4e6)
    result = plain.restore(lineament.simulate(np.rot90(np.asarray(face), turns), camera), camera)
    (found,) = result.faces
    grey = [np.asarray(shrink(x, 32).convert("L")).ravel() for x in (found.array, face)]
    assert np.corrcoef(*grey)[0, 1] > 0.85


def test_wrong_psf_gives_no_face(plain, face):
    other = lineament.lensless_camera(lineament.random_mask(256, seed=8), boundary="circular")
    result = plain.restore(lineament.simulate(face, lensless(4e6)), other, aligned=True)
    assert (result.status, result.faces) == ("psf_mismatch", [])


@pytest.mark.parametrize("aligned", [False, True])
def test_empty_capture_gives_no_face(plain, aligned):
    noise = np.random.default_rng(0).normal(0.2, 0.001, (256, 256, 3))
    for capture in (noise * 0, noise * 0 + 0.3, noise):
        assert plain.restore(capture, lensless(None), aligned=aligned).faces == []


def test_one_call_needs_no_download_at_detail_zero(offline, astronaut):
    result = lineament.restore(astronaut, detail=0, finder="builtin")
    assert np.abs(result.faces[0].landmarks[:2] - ASTRONAUT_EYES).max() < 3
    assert set(result.record.models) == {"landmarks", "refiner", "anchor"}


def test_large_crop_of_one_face_needs_no_detector(offline, face):
    result = Restorer(Settings(detail=0)).restore(shrink(face, 900))
    assert (len(result.faces), result.record.finder) == (1, "builtin")


def test_saved_pictures_say_what_they_hold(restorer, face, tmp_path):
    for name, settings in {
        "measured": {"method": "linear"},
        "inferred": {"detail": 0},
        "synthesised": {},
    }.items():
        result = variant(restorer, **settings).restore(shrink(face, 44))
        record = lineament.read_record(result.save(tmp_path, name))
        assert record.files() == [f"{name}.face1.png", f"{name}.scene.png"]
        for file, output in zip(record.files(), (result.faces[0], result.scene), strict=True):
            with Image.open(tmp_path / file) as image:
                assert image.info["lineament:level"] == name
                assert np.array_equal(image, output.array)


@pytest.mark.parametrize(
    "wrong",
    [
        {"detail": 2},
        {"detail": float("nan")},
        {"method": "best"},
        {"scale": 0},
        {"device": "abacus"},
        {"box": (0, 0, -1, 5)},
        {"box": (0, 0, 5, 5), "aligned": True},
    ],
)
def test_wrong_settings_are_named(face, wrong):
    with pytest.raises(lineament.SettingsError, match=next(iter(wrong))):
        lineament.restore(face, **wrong)
