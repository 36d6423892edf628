"""What a method is handed, and what users can put in its place."""

import sys
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import psnr, shrink, tensor
from PIL import Image
from scipy import ndimage

import lineament
from lineament import DistantCamera, Restorer, Sensor, Settings
from lineament.cameras.masks import contour_mask
from lineament.evaluation.conditions import condition
from lineament.faces.alignment import Square, crop
from lineament.methods import registry
from lineament.physics import Motion
from lineament.pixels import brighten
from lineament.solvers import tikhonov

GREY = """
import lineament

@lineament.register_method("grey", "measured")
def grey(problems, request):
    return [{} * problem.measured.mean(0, keepdim=True) for problem in problems]
"""


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})


@pytest.fixture
def problems(plain):
    """Those that a method gets for some input."""

    def of(*arguments, **options):
        seen = []

        @lineament.register_method("spy")
        def spy(problems, request):
            seen.append(problems)
            return [problem.measured for problem in problems]

        Restorer(Settings(method="spy", finder="builtin"), plain.networks).restore(
            *arguments, **options
        )
        return seen[0]

    return of


def unexplained(problem, face):
    seen = problem.observation
    misfit = seen.frames - problem.surround - problem.operator(seen.camera.light(face))
    return float(((seen.valid * misfit.square()).sum() / seen.valid.expand_as(misfit).sum()).sqrt())


def in_place(problem, scene, scale):
    """The truth, in the square that the finder chose."""
    seen = problem.observation
    return crop(scene, seen.squares[0].rescaled(1, -seen.corners[0]).rescaled(scale), 256)


@pytest.mark.parametrize("count", [1, 5])
def test_a_method_gets_the_frames_and_the_operator_that_made_them(problems, astronaut, count):
    rng, scene = np.random.default_rng(0), Image.fromarray(astronaut)
    moved = [scene.rotate(n, Image.BICUBIC, translate=(5 * n, 3 * n)) for n in range(count)]
    frames = [shrink(x, 128) + rng.normal(0, 2, (128, 128, 3)) for x in moved]
    (problem,) = problems([(x / 255).clip(0, 1) for x in frames], burst=True)
    seen, truth = problem.observation, in_place(problem, tensor(scene), 4)
    assert seen.numbers == list(range(count))
    left, top = int(seen.corners[0].real), int(seen.corners[0].imag)
    np.testing.assert_allclose(
        seen.frames[0, :, 3, 5] * 255, frames[0][top + 3, left + 5].clip(0, 255), atol=1e-3
    )
    assert unexplained(problem, truth) < 3 / 255
    assert unexplained(problem, truth.roll(6, 2)) > 6 / 255


def test_a_lensless_problem_is_posed_alike(problems, face):
    psf = np.pad(contour_mask(64, 10)[0], 48)
    camera = lineament.lensless_camera(psf, gain=1, sensor=Sensor(1e6))
    scene = np.pad(shrink(face, 110), ((30, 20), (15, 35), (0, 0)))
    capture = lineament.simulate(scene, camera)
    capture[5, 7] = np.nan
    (problem,) = problems(capture, camera)
    truth, noise = in_place(problem, tensor(scene), 1), problem.observation.camera.sensor.read_noise
    assert problem.observation.valid[0, 0].eq(0).nonzero().tolist() == [[5, 7]]
    assert noise == pytest.approx((np.nanmean(capture) / 1e6) ** 0.5, rel=0.3)
    assert unexplained(problem, truth) < 3 * noise < unexplained(problem, truth.roll(8, 2))


def test_a_method_gets_a_batch_and_each_faces_own_jpeg_grid(problems, face, tmp_path):
    scene = Image.new("RGB", (260, 131), "grey")
    for left, top in ((13, 21), (101, 54), (187, 35)):
        scene.paste(shrink(face, 60), (left, top))
    scene.save(tmp_path / "x.jpg", quality=60)
    assert [problem.observation.camera.jpeg for problem in problems(tmp_path / "x.jpg")] == [60] * 3


def test_a_stated_smear_is_undone_within_a_scene(plain, astronaut):
    light = ndimage.uniform_filter1d((np.asarray(shrink(astronaut, 256)) / 255) ** 2.2, 9, axis=1)
    noise = np.random.default_rng(0).normal(0, 1.5, light.shape)
    smeared = (255 * light.clip(0) ** (1 / 2.2) + noise).clip(0, 255).astype(np.uint8)
    linear = Restorer(Settings(method="linear", scale=1), plain.networks)
    truth, box = np.asarray(shrink(astronaut, 256))[35:85, 88:138], (88, 35, 50, 50)

    def quality(angle):
        camera = DistantCamera((256, 256), smear=None if angle is None else Motion(9, angle))
        return psnr(linear.restore(smeared, camera, box=box).scene.array[35:85, 88:138], truth)

    assert quality(0) > quality(None) + 2 > quality(90) + 2
    result = plain.restore(smeared, DistantCamera((256, 256), smear=Motion(9)), box=box)
    assert result.record.settings["camera"]["smear"] == {"length": 9, "angle": 0, "bend": 0}
    assert result.faces[0].residual < 1.6
    with pytest.raises(lineament.InputError, match=r"256×256.*64×64"):
        plain.restore(smeared, DistantCamera((64, 64), smear=Motion(9)))


@pytest.mark.parametrize("linear", [True, False])
def test_a_users_own_reconstruction_is_refined(plain, face, linear):
    camera = condition("dim").lensless
    capture = camera.capture(tensor(face), np.random.default_rng(0))
    radius = torch.hypot(torch.fft.fftfreq(256)[:, None], torch.fft.rfftfreq(256))
    light = tikhonov(camera.optics, capture, 0.02 * radius**3 + 1e-9)
    shown = light.clamp(0, 1) ** (1 / 2.2)
    result = plain.restore(
        lineament.Reconstruction(1000 * light if linear else shown, linear), aligned=True
    )
    got, before = (
        np.asarray(shrink(x, 256), float)
        for x in (result.faces[0].array, (255 * shown).byte().permute(1, 2, 0).numpy())
    )
    got *= np.mean(face) / got.mean()
    assert psnr(got, face) > psnr(before, face) + 3
    assert result.record.settings["reconstruction"] == ("linear" if linear else "srgb")
    assert set(result.record.models) == {"landmarks", "refiner"}


def test_a_method_in_a_file_serves_the_command_and_is_redone_when_it_changes(cli, face, tmp_path):
    shrink(face, 64).save(tmp_path / "x.png")
    method = tmp_path / "my methods.py"
    call = "restore", tmp_path / "x.png", "--aligned", "--method", f"{method}:grey", "-o", tmp_path
    for gain in (1, 0.5):
        method.write_text(GREY.format(gain))
        assert ["already done" in cli(*call)[1][0] for _ in range(2)] == [False, True]
        saved = Image.open(tmp_path / "x.face1.png")
        assert np.mean(saved) == pytest.approx(gain * np.mean(face), abs=1)
    assert saved.info["lineament:level"] == "measured"
    assert "grey/code" in lineament.read_record(tmp_path / "x.json").models


def test_a_method_from_an_entry_point_is_evaluated(cli, shared, tmp_path, monkeypatch):
    (tmp_path / "users_package.py").write_text(GREY.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    points = EntryPoints([EntryPoint("grey", "users_package:grey", registry.ENTRY_POINTS)])
    monkeypatch.setattr(registry, "entry_points", points.select)
    call = "evaluate", shared / "data/test/ffhq256", "--limit", 2, "--conditions", "clean-64"
    status, out, _ = cli(
        *call, "--methods", "grey", "--recogniser", shared / "models/arcface-casia.onnx"
    )
    del sys.modules["users_package"]
    assert status == 0
    assert float(next(line for line in out if " grey " in line).split()[3]) > 0.6


@pytest.mark.parametrize(
    ("faces", "words"),
    [([], "0 faces for 1"), ([torch.ones(3, 8, 9)], "n, n"), ([np.ones((3, 8, 8))], "tensors")],
)
def test_a_method_that_gives_the_wrong_thing_is_told(plain, face, faces, words):
    lineament.register_method("wrong")(lambda *_: faces)
    with pytest.raises(lineament.ModelError, match=words):
        Restorer(Settings(method="wrong"), plain.networks).restore(face, aligned=True)


def test_methods_that_cannot_be_had(tmp_path):
    (tmp_path / "broken.py").write_text("{}['key']")
    for name, words in {
        f"{tmp_path}/broken.py:x": "KeyError",
        "gone.py:x": "No such file",
        "x": "uhsr",
    }.items():
        with pytest.raises(lineament.SettingsError, match=words):
            Settings(method=name)
    with pytest.raises(lineament.SettingsError, match="anchored"):
        lineament.register_method("anchored")


def test_many_inputs_in_one_call(face, tmp_path):
    (folder := tmp_path / "in").mkdir()
    shrink(face, 40).save(folder / "a.png")
    (folder / "b.png").write_text("damaged")
    quick = {"settings": Settings(detail=0), "aligned": True}
    first, second, third = lineament.restore_many([folder, shrink(face, 40)], **quick)
    assert (first.path, second.record, third.path) == (folder / "a.png", None, None)
    assert "not a picture" in second.message
    assert np.array_equal(first.result.faces[0].array, third.result.faces[0].array)
    saved, _ = lineament.restore_many(folder, out=tmp_path / "out", **quick)
    assert np.array_equal(Image.open(tmp_path / "out/a.face1.png"), first.result.faces[0].array)
    assert saved.record_path == Path(tmp_path, "out/a.json")


def test_brightening_has_no_step():
    whites = np.geomspace(1e-9, 1, 2000)
    gains = np.array([brighten(torch.full((1, 2, 2), white))[1] for white in whites])
    assert np.abs(np.diff(np.log(gains))).max() < 1.1 * np.log(whites[1] / whites[0])
    assert gains[[0, -1]].tolist() == [1, 1]
    assert np.interp(0.05, whites, whites * gains) == pytest.approx(0.6, rel=0.01)


def test_corners_give_the_square_back():
    square = Square(20 + 30j, 11 - 4j)
    again = Square.from_corners(square.corners().tolist())
    assert (again.centre, again.across) == pytest.approx((square.centre, square.across))
