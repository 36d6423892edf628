"""Lensless cameras as people build them, given nothing but the PSF."""

import numpy as np
import pytest
import tifffile
from helpers import identity, likeness, shrink
from PIL import Image
from rooms import PSF, counts, shoot
from scipy import ndimage, signal

import lineament
from lineament.cameras.masks import diffuser_psf, radial_mask
from lineament.files.captures import read_frame
from lineament.pixels import to_bytes
from lineament.problems.capture import SolvedCapture


def solved(capture, psf):
    found = SolvedCapture.of(read_frame(capture), lineament.lensless_camera(psf))
    return found, to_bytes(found.picture)[20:100, 40:120]


@pytest.mark.parametrize(("wall", "beyond"), [(0, 0), (0.02, 0.06), (0.08, 0.15), (0.3, 0.25)])
def test_the_face_comes_back_before_a_wall_of_any_brightness(face, wall, beyond):
    found, picture = solved(shoot(face, wall), PSF)
    assert likeness(picture, shrink(face, 80)) > 0.95
    assert found.light.from_beyond == pytest.approx(beyond, abs=0.07)


@pytest.mark.parametrize("wall", [0, 0.2])
@pytest.mark.parametrize(
    "kind", ["plain", "black level", "only the PSF's level", "sRGB", "linear 8 bits"]
)
def test_the_encoding_is_found_and_none_is_invented(face, wall, kind):
    def stored(light, black):
        light = 0.8 * light / light.max()
        if kind in ("sRGB", "linear 8 bits"):
            curve = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
            return (255 * (curve if kind == "sRGB" else light)).round().astype(np.uint8)
        noise = np.random.default_rng(1).normal(0, 1.5, light.shape) * (black > 0)
        return (4095 * light + black + noise).round().astype(np.uint16)

    black = 256 * ("level" in kind)
    if (kind, wall) == ("only the PSF's level", 0.2):
        wall = 0.001  # Before a lit wall, nothing tells that the capture has none.
    found, picture = solved(
        stored(shoot(face, wall), 256 * (kind == "black level")), stored(PSF, black)
    )
    encoding = found.solution.findings.encoding
    assert (encoding.srgb, encoding.black_level * 65535) == (
        kind == "sRGB",
        pytest.approx(black, abs=0.3),
    )
    assert likeness(picture, shrink(face, 80)) > 0.92


def test_light_that_a_mask_lets_through_everywhere_is_no_black_level(face):
    found, _ = solved(shoot(face, psf=PSF + 0.02), PSF + 0.02)
    assert found.solution.findings.encoding.black_level == 0


@pytest.mark.parametrize("seed", range(1, 5))
def test_no_scale_makes_another_cameras_psf_fit(plain, face, seed):
    ours = lineament.lensless_camera(diffuser_psf((240, 320)), sensor=lineament.Sensor(1e5))
    other = (
        diffuser_psf((240, 320), seed=seed)[0]
        if seed > 1
        else np.pad(radial_mask(180, 90)[0], ((30, 30), (70, 70)))
    )
    capture = lineament.simulate(np.pad(face, ((90, 90), (160, 160), (0, 0))), ours)
    result = plain.restore(capture, lineament.lensless_camera(other))
    assert (result.status, result.record.solution.psf_scale) == ("psf_mismatch", 1)


@pytest.mark.parametrize("case", ["black-level", "gamma", "lit-wall", "sensor-shading"])
def test_an_independent_simulators_cameras_give_the_controls_face(plain, shared, judge, case):
    def restore(name):
        (capture,), (psf,) = (
            shared.glob(f"data/cases/lensless/{name}/{x}.*") for x in ("capture", "psf")
        )
        return plain.restore(capture, lineament.lensless_camera(psf)).faces[0].array

    assert identity(judge, restore(case), restore("control")) > 0.85


def bowl(corner):
    y, x = np.ogrid[-59.5:60, -79.5:80]
    return (1 + (corner - 1) * (x**2 + y**2) / (59.5**2 + 79.5**2))[..., None]


def enlarged(psf, scale):
    return ndimage.affine_transform(
        psf, [1 / scale] * 2, np.array([60, 80]) * (1 - 1 / scale), order=1
    )


@pytest.fixture
def run(cli, tmp_path):
    """Saves a capture and its PSF, and gives the record's solution and the face's light."""

    def call(capture, psf, *options):
        tifffile.imwrite(tmp_path / "x.tiff", capture)
        tifffile.imwrite(tmp_path / "psf.tiff", psf, photometric="minisblack")
        camera = () if "--camera" in options else ("--psf", tmp_path / "psf.tiff")
        status, _, errors = cli(
            "restore", tmp_path / "x.tiff", *camera, "--method", "linear", "--light", "npy",
            "-o", tmp_path / "out", *options,
        )  # fmt: skip
        assert status == 0, errors
        light = np.load(tmp_path / "out/x.light.npy")[20:100, 40:120]
        return lineament.read_record(tmp_path / "out/x.json").solution, light.clip(0) ** (1 / 2.2)

    return call


@pytest.mark.parametrize("corner", [1, 2, 3])
def test_a_gain_fixed_to_the_sensor_is_found(run, face, corner):
    gain = bowl(corner)
    found, picture = run(counts(shoot(face, 0.1) * gain), counts(PSF * gain[..., 0]))
    assert found.corner_gain == pytest.approx(corner, rel=0.12)
    assert likeness(picture, shrink(face, 80)) > 0.9


def test_a_white_frame_gives_a_gain_of_any_shape(run, cli, face, tmp_path):
    gain = bowl(0.5) * np.linspace(0.6, 1.4, 160)[:, None]
    capture, psf = counts(shoot(face, 0.1) * gain), counts(PSF * gain[..., 0])
    tifffile.imwrite(white := tmp_path / "white.tiff", counts(gain.repeat(3, 2)))
    assert likeness(run(capture, psf, "--flat", white)[1], shrink(face, 80)) > 0.93
    cli("camera", "calibrate", tmp_path / "psf.tiff", "--white", white, "-o", tmp_path / "camera")
    _, picture = run(capture, psf, "--camera", tmp_path / "camera/camera.toml")
    assert likeness(picture, shrink(face, 80)) > 0.93


@pytest.mark.parametrize(("plane", "scale"), [(0, 0.9), (3, 1.05)])
def test_a_stack_of_psfs_gives_the_plane_that_fits(run, face, plane, scale):
    stack = counts(np.stack([enlarged(PSF, x) for x in (0.9, 0.95, 1, 1.05, 1.1)]))
    found, picture = run(counts(shoot(face, 0.05, enlarged(PSF, scale))), stack)
    assert (found.psf_plane, found.psf_scale) == (plane, 1)
    assert likeness(picture, shrink(face, 80)) > 0.93


@pytest.mark.parametrize("in_file", [False, True])
def test_all_that_is_found_can_be_stated(run, face, tmp_path, in_file):
    def stored(light):
        return counts(light) + 256

    gain, psf = bowl(2), enlarged(PSF, 1.04)
    stack = stored(np.stack([PSF[::-1], PSF, PSF[:, ::-1], PSF[::-1, ::-1]]) * gain[..., 0])
    (tmp_path / "camera.toml").write_text(
        'version = 1\n[psf]\nfile = "psf.tiff"\nplane = 1\nscale = 1.04\nrefocus = false\n'
        '[sensor]\nblack_level = 256\ncorner_gain = 2\ncurve = "linear"\n[scene]\nroom = true'
    )
    options = (
        "--psf-plane 1 --psf-scale 1.04 --black-level 256 --corner-gain 2 --curve linear --room"
    )
    options = ("--camera", tmp_path / "camera.toml") if in_file else options.split()
    _, picture = run(stored(shoot(face, 0.1, psf) * gain), stack, *options)
    assert likeness(picture, shrink(face, 80)) > 0.93


@pytest.mark.parametrize("kind", ["tiff", "npy"])
def test_the_scenes_light_is_linear_and_on_the_sensors_grid(cli, tmp_path, kind):
    scene = np.zeros((120, 160))
    scene[40:80, 40:120] = np.repeat([0.1, 0.2, 0.4, 0.8], 20)
    light = signal.fftconvolve(scene, PSF / PSF.sum())[60:180, 80:240]
    np.save(
        tmp_path / "x.npy", light := light + np.random.default_rng(0).normal(0, 1e-5, light.shape)
    )
    np.save(tmp_path / "psf.npy", PSF)
    options = "--psf", tmp_path / "psf.npy", "--gain", 1, "--method", "linear", "--light", kind
    cli("restore", tmp_path / "x.npy", *options, "--no-room", "-o", tmp_path / "out")
    saved = (np.load if kind == "npy" else tifffile.imread)(tmp_path / f"out/x.light.{kind}")
    assert (saved.dtype, saved.shape[:2]) == (np.float32, (120, 160))
    steps = [saved[45:75, x + 4 : x + 16].mean() for x in (20, 40, 60, 80, 100)]
    assert steps == pytest.approx([0, 0.1, 0.2, 0.4, 0.8], abs=0.003)
    camera = lineament.lensless_camera(PSF, gain=1, room=False)
    in_python = lineament.restore(light, camera, method="linear").light
    assert np.allclose(in_python.squeeze(), saved.squeeze(), atol=1e-3)


def test_a_blue_scene_has_no_red_or_green_blotches(plain, face):
    capture = shoot(face) * (0, 0, 1) + np.random.default_rng(0).normal(0, 0.003, (120, 160, 3))
    scene = plain.restore(capture, lineament.lensless_camera(PSF)).scene.array
    assert scene[..., :2].mean() < 0.06 * scene[..., 2].mean()


def test_what_to_check_is_said_when_nothing_works(plain, face):
    capture, other = shoot(face), shoot(face.transpose(Image.FLIP_TOP_BOTTOM), 0.1)

    def message(capture, psf=None):
        result = plain.restore(capture, None if psf is None else lineament.lensless_camera(psf))
        assert not result.faces
        return result.record.message

    assert "give that camera's PSF" in message(capture)
    assert "swapped" in message(PSF, capture)
    assert "one small light" in message(capture, other)
    assert "one small light" not in message(shoot(Image.new("RGB", (80, 80), "grey")), PSF)


def test_the_psf_check_can_be_overruled(plain, face):
    statuses = [
        plain.restore(shoot(face), lineament.lensless_camera(PSF[::-1], trust_psf=trusted)).status
        for trusted in (False, True)
    ]
    assert statuses == ["psf_mismatch", "no_face"]


def test_a_deep_scene_passes_the_psf_check_with_its_own_psfs_alone(plain, real):
    target, own = real / "diffuser-depth/target.png", real / "diffuser-depth/psfs.tiff"
    result = plain.restore(target, lineament.lensless_camera(own))
    assert (result.status, result.record.solution.psf_plane) == (
        "no_face",
        pytest.approx(10, abs=1),
    )
    other = lineament.lensless_camera(diffuser_psf((270, 320)))
    assert plain.restore(target, other).status == "psf_mismatch"
