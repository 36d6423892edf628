"""Frames as real lensless cameras lay them out: a Raspberry Pi's, FlatCam's, and many bands."""

import numpy as np
import pytest
import tifffile
from helpers import identity, likeness, shrink
from rooms import PSF, counts, shoot
from scipy import io, signal

import lineament
from lineament.cameras.packing import Packing
from lineament.files.captures import read_frame


def as_buffer(values, name):
    """As the kernel's documentation of V4L2's formats lays them out, in rows padded to 32 bytes."""
    high, low = values.astype(np.uint16), values.astype(np.uint16)
    if name.endswith("10_CSI2P"):
        high, (a, b, c, d) = (
            high.reshape(len(values), -1, 4) >> 2,
            (low[:, i::4] & 3 for i in range(4)),
        )
        rows = np.dstack([high, a | b << 2 | c << 4 | d << 6])
    elif name.endswith("12_CSI2P"):
        high = high.reshape(len(values), -1, 2) >> 4
        rows = np.dstack([high, low[:, ::2] & 15 | (low[:, 1::2] & 15) << 4])
    else:
        rows = values.astype("<u2").view(np.uint8)
    rows = rows.reshape(len(values), -1).astype(np.uint8)
    return np.pad(rows, ((0, 0), (0, 32 - rows.shape[1] % 32)))


def mosaic(colours):
    """RGGB, with one cell for each pixel."""
    colours = np.broadcast_to(np.atleast_3d(colours), (*colours.shape[:2], 3))
    cells = colours[..., [[0, 1], [1, 2]]]
    return cells.transpose(0, 2, 1, 3).reshape(2 * len(colours), -1)


@pytest.mark.parametrize("width", [None, 52])
@pytest.mark.parametrize(
    ("name", "bits"), [("SRGGB10_CSI2P", 10), ("SBGGR12_CSI2P", 12), ("R10", 10), ("SRGGB16", 16)]
)
def test_a_raw_buffer_gives_its_counts(name, bits, width):
    values = np.random.default_rng(bits).integers(1, 2**bits, (20, 52))
    frame = Packing.named(name, width).unpack(read_frame(as_buffer(values, name)))
    assert np.array_equal((frame.values[0] * frame.counts).round(), values)


@pytest.mark.parametrize(
    ("name", "white", "shift"), [("SRGGB10_CSI2P", 1023, 0), ("SRGGB16", 4095, 4)]
)
def test_a_raspberry_pis_arrays_give_the_face(plain, face, name, white, shift):
    def saved(light):
        return as_buffer((counts(mosaic(light), white) + (white + 1) // 16) << shift, name)

    capture, psf = saved(shoot(face, 0.02)), saved(PSF)
    result = plain.restore(capture, lineament.lensless_camera(psf, raw_format=name))
    assert len(result.faces) == 1
    assert likeness(result.light[20:100, 40:120].clip(0) ** 0.45, shrink(face, 80)) > 0.9
    with pytest.raises(lineament.InputError, match="--raw-format"):
        plain.restore(capture, lineament.lensless_camera(psf))


def test_a_compressed_raw_format_is_refused():
    with pytest.raises(lineament.SettingsError, match="SRGGB16"):
        lineament.lensless_camera(PSF, raw_format="RGGB_PISP_COMP1")


@pytest.mark.parametrize("own_psfs", [False, True])
def test_each_of_five_bands_keeps_its_own_light(cli, tmp_path, own_psfs):
    levels, scene = [0.2, 1, 0.5, 0.05, 0.7], np.zeros((120, 160))
    scene[40:80, 60:100] = 1
    psfs = [np.roll(PSF, 2 * band * own_psfs, 1) for band in range(5)]
    bands = [
        level * signal.fftconvolve(scene, psf / psf.sum())[60:180, 80:240]
        for level, psf in zip(levels, psfs, strict=True)
    ]
    noise = np.random.default_rng(0).normal(0, 1e-5, (120, 160, 5))
    np.save(tmp_path / "x.npy", np.dstack(bands) + noise)
    np.save(tmp_path / "psf.npy", np.stack(psfs) if own_psfs else PSF)
    call = "restore", tmp_path / "x.npy", "--psf", tmp_path / "psf.npy", "-o", tmp_path / "out"
    status, lines, errors = cli(*call, "--detail", 0)
    assert status == 1
    assert "--method linear" in "".join(lines + errors)
    assert cli(*call, "--method", "linear", "--gain", 1, "--light", "tiff")[0] == 0
    light = tifffile.imread(tmp_path / "out/x.light.tiff")
    assert light[45:75, 65:95].mean((0, 1)) == pytest.approx(levels, abs=0.02)


def test_flatcams_frame_is_cropped_about_its_centre_and_solved_by_plane(face, tmp_path):
    rng, scene = np.random.default_rng(0), (np.asarray(shrink(face, 48)) / 255) ** 2.2
    frame, held = rng.uniform(0, 1, (2 * 72, 2 * 84)), {"cSize": [64, 72], "angle": 0.0}
    for name, row, column, colour in (
        ("b", 0, 0, 2),
        ("gb", 0, 1, 1),
        ("gr", 1, 0, 1),
        ("r", 1, 1, 0),
    ):
        left, right = (rng.choice([-1.0, 1], (length, 48)) for length in (64, 72))
        held |= {f"P1{name}": left, f"Q1{name}": right}
        light = (left + 1) @ scene[..., colour] @ (right + 1).T
        frame[row::2, column::2][4:-4, 6:-6] = light / 48**2
    io.savemat(tmp_path / "calibration.mat", held)
    (tmp_path / "camera.toml").write_text('version = 1\n[separable]\nflatcam = "calibration.mat"')
    result = lineament.restore(
        frame, lineament.load_camera(tmp_path / "camera.toml"), method="linear"
    )
    assert likeness(result.light, scene) > 0.99


def test_an_independent_flatcam_gives_the_controls_face_alone(plain, shared, judge):
    cases = shared / "data/cases/lensless"
    camera = lineament.load_camera(cases / "flatcam/raw.toml")
    (found,) = plain.restore(cases / "flatcam/raw.tiff", camera).faces
    (truth,) = plain.restore(cases / "control/truth.png").faces
    grey = (truth.array.mean(2, keepdims=True).repeat(3, 2)).astype(np.uint8)
    assert identity(judge, found.array, grey) > 0.85
