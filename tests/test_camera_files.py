import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import torch
from helpers import identity, psnr, shrink
from PIL import Image
from scipy.signal import max_len_seq

import lineament
from lineament.cameras import masks
from lineament.cameras.description import describe
from lineament.cameras.design import Design
from lineament.files.captures import read_frame
from lineament.pixels import to_bytes
from lineament.problems.capture import SolvedCapture

CLEAN = """version = 1
boundary = "circular"
[psf]
file = "calib/new.npy"
[sensor]
black_level = 0
bayer = "none"
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "calib").mkdir()
    np.save(tmp_path / "calib/new.npy", masks.random_mask(32)[0])

    def write(text, encoding="utf-8"):
        (tmp_path / "camera.toml").write_bytes(text.encode(encoding))
        return tmp_path / "camera.toml"

    return write


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("/", "\\"),
        CLEAN.replace("/", "\\\\"),
        CLEAN.upper(),
        CLEAN.replace("_", "-"),
    ],
)
def test_camera_file_as_people_save_it(write, typed):
    assert describe(lineament.load_camera(write(typed))) == describe(
        lineament.load_camera(write(CLEAN))
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("black_level", "blak_level", "sensor.*did you mean black_level"),
        ("level = 0", "level = -1", r"sensor\.black_level"),
        ("level = 0", "level = 9\nwhite_level = 5", "white_level must be above"),
        ('"none"', '"RGB"', r"sensor\.bayer.*RGGB"),
        ("new.npy", "old.npy", r"psf: .*old\.npy"),
        ("version = 1", "version = 2", "newer"),
        ("version = 1", "", "version: Field required"),
        ("[psf]", "[psf", "line 3"),
        ('[psf]\nfile = "calib/new.npy"', "", r"\[psf\]"),
    ],
)
def test_faults_in_a_camera_file_name_the_field(write, old, new, words):
    with pytest.raises(lineament.InputError, match=rf"camera\.toml: .*{words}"):
        lineament.load_camera(write(CLEAN.replace(old, new)))


def test_utf16_is_named(write):
    with pytest.raises(lineament.InputError, match="UTF-8"):
        lineament.load_camera(write(CLEAN, "utf-16"))


def test_psf_of_another_size_works_when_the_file_says_how(write, face, tmp_path):
    psf = masks.radial_mask(48, 50)[0]
    camera = lineament.lensless_camera(
        torch.nn.functional.pad(psf, (40, 40, 24, 24)), sensor=lineament.Sensor(1e6)
    )
    capture = lineament.simulate(face, camera)
    np.save(tmp_path / "fine.npy", np.kron(psf, np.ones((2, 2))))
    related = lineament.load_camera(
        write('version=1\npsf={file="fine.npy",scale=0.5}\nsensor.size=[128,96]')
    )
    expected, got = (
        to_bytes(SolvedCapture.of(read_frame(capture), c).picture) for c in (camera, related)
    )
    assert psnr(got, expected) > 24


def test_separable_camera(write, plain, face, tmp_path):
    code = max_len_seq(9)[0]
    for name, start in (("left", 0), ("right", 77)):
        np.save(
            tmp_path / f"{name}.npy",
            code[(start + np.arange(160)[:, None] + np.arange(96)) % 511] / 48,
        )
    camera = lineament.load_camera(
        write(
            'version=1\ngain=1\nseparable={left="left.npy",right="right.npy"}\nsensor.electrons=1e6\nscene.turn=90'
        )
    )
    capture = lineament.simulate(face, camera)
    capture[40, 50] = np.nan
    result = plain.restore(capture, camera, aligned=True)
    assert psnr(result.faces[0].array, shrink(face, 96)) > 28
    assert result.faces[0].residual < 2


def test_mura_has_a_perfect_decoder():
    mask = masks.mura_mask(30)[0]
    decoder = 2 * mask - 1
    decoder[0, 0] = 1
    peak = torch.fft.ifft2(torch.fft.fft2(mask) * torch.fft.fft2(decoder).conj()).real.flatten()
    assert (len(mask), float(peak[0])) == (29, pytest.approx((29**2 - 1) / 2))
    assert peak[1:].abs().max() < 1e-3


def test_mls_is_separable_with_a_flat_spectrum():
    signs = 2 * masks.mls_mask(70)[0] - 1
    assert (len(signs), int(torch.linalg.matrix_rank(signs))) == (63, 1)
    assert torch.fft.fft(signs[0]).abs()[1:].tolist() == pytest.approx([8] * 62)


def test_psf_is_the_magnified_shadow_when_nothing_diffracts():
    design = Design("random", (128, 160), 10, 400, 40, gap=1, distance=1)
    shadow = np.kron(design.pattern[0], np.ones((8, 8)))
    assert np.corrcoef(design.psf()[1, 24:104, 40:120].flatten(), shadow.ravel())[0, 1] > 0.9


def test_zone_plate_focuses_green_where_fresnel_says():
    focus = 400 * 10 / 0.535  # Width × finest zone / wavelength.
    peaks = [
        1 / Design("zone", (256, 256), 5, 400, 10, focus * k, 1e12).psf()[1].sum()
        for k in (0.75, 1, 1.3)
    ]
    assert peaks[1] > 3 * max(peaks[0], peaks[2])


def test_svg_is_the_mask_at_true_size():
    design = Design("random", (64, 64), 10, 2000, 100, 1000, 4e5)
    root = ET.fromstring(design.svg())
    assert root.get("width") == "12.0000mm"
    drawn = np.ones((120, 120))
    for x, y, end in re.findall(r"M(\d+) (\d+)H(\d+)v1H", root[0].get("d")):
        drawn[int(y), int(x) : int(end)] = 0
    assert np.array_equal(drawn[50:70, 50:70], design.pattern[0])


@pytest.mark.parametrize("kind", ["random", "mura", "mls", "zone", "radial", "contour"])
def test_from_a_new_design_to_a_face(cli, face, tmp_path, kind):
    Image.fromarray(np.pad(shrink(face, 64), ((16, 16), (32, 32), (0, 0)))).save(tmp_path / "f.png")
    camera = tmp_path / "camera.toml"
    assert (
        cli(
            "camera", "new", kind, "--sensor", "128x96", "--pitch", 16, "--gap", 0.3, "-o", tmp_path
        )[0]
        == 0
    )
    assert (
        cli("simulate", tmp_path / "f.png", "--camera", camera, "--electrons", 1e6, "-o", tmp_path)[
            0
        ]
        == 0
    )
    assert (
        cli("restore", tmp_path / "f.npy", "--camera", camera, "--detail", 0, "-o", tmp_path)[0]
        == 0
    )
    assert lineament.read_record(tmp_path / "f.json").faces[0].measured_ipd > 6


def test_show_draws_and_new_never_replaces(cli, write, tmp_path):
    assert cli("camera", "show", write(CLEAN), "-o", tmp_path)[0] == 0
    assert np.asarray(Image.open(tmp_path / "camera.optics.png")).std() > 20
    assert cli("camera", "new", "zone", "-o", tmp_path)[0] == 1
    assert (tmp_path / "camera.toml").read_text() == CLEAN


@pytest.mark.parametrize("solver", ["admm", "fista"])
def test_nonnegative_solvers_stop_beat_wiener_and_plot(cli, face, tmp_path, solver):
    scene = np.pad(shrink(face, 64), ((32, 32), (32, 32), (0, 0)))
    np.save(tmp_path / "psf.npy", np.pad(masks.contour_mask(80, 12)[0], 24))
    camera = lineament.lensless_camera(tmp_path / "psf.npy", gain=1, sensor=lineament.Sensor(3e3))
    np.save(tmp_path / "x.npy", lineament.simulate(scene, camera))
    common = (
        "restore",
        tmp_path / "x.npy",
        "--psf",
        tmp_path / "psf.npy",
        "--gain",
        1,
        "--method",
        "linear",
        "--scale",
        1,
    )
    for name, options in {"wiener": (), solver: ("--plot",)}.items():
        assert cli(*common, "--solver", name, *options, "-o", tmp_path / name)[0] == 0
    linear, bounded = (
        psnr(Image.open(tmp_path / name / "x.scene.png"), scene) for name in ("wiener", solver)
    )
    assert bounded > linear + 0.3
    solution = lineament.read_record(tmp_path / solver / "x.json").solution
    assert 10 < len(solution.changes) < 300
    assert (tmp_path / solver / solution.file).is_file()
    assert (
        len(SolvedCapture.of(read_frame(tmp_path / "x.npy"), camera, solver, 7).light.changes) == 7
    )


def test_refocus_finds_the_distance(plain, real, judge):
    camera = lineament.lensless_camera(real / "radial-mask/psf-wrong-distance.tiff", refocus=True)
    result = plain.restore(real / "radial-mask/00006-15ms.tiff", camera)
    assert result.record.solution.psf_scale == pytest.approx(0.9, abs=0.02)
    truth = plain.restore(real / "radial-mask/00006-truth.jpg").faces[0]
    assert identity(judge, result.faces[0].array, truth.array) > 0.72


def test_wide_mask_gives_a_face_in_its_true_colour(write, plain, real):
    camera = lineament.load_camera(
        write(f"""version = 1
        binning = 8
        solver = "admm"
        psf = {{ file = '{real}/radial-mask-wide/psf.tiff', scale = 1.31, overfills = true }}
        scene.field = 0.55""")
    )
    (found,) = plain.restore(real / "radial-mask-wide/00006-10ms-saturated.tiff", camera).faces
    assert abs(np.diff(found.landmarks[:2, 1])[0]) < 30
    red, green, blue = found.array[560:700, 350:680].transpose(2, 0, 1).astype(float)
    assert ((red > green) & (red > blue)).mean() > 0.95
