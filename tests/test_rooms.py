"""Lensless cameras as people build them, given nothing but the PSF."""

import numpy as np
import pytest
from helpers import identity, shrink
from scipy import signal

import lineament
from lineament.cameras.masks import contour_mask, diffuser_psf, radial_mask
from lineament.files.captures import read_frame
from lineament.pixels import to_bytes
from lineament.problems.capture import SolvedCapture

PSF = np.pad(contour_mask(90, 8)[0], ((15, 15), (35, 35)))


def shoot(face, wall=0.0, psf=PSF):
    """By SciPy: the light on a 160×120 sensor, from a scene of 320×240."""
    scene = np.full((240, 320, 3), wall, float)
    scene[20:70, 30:120] *= 2
    scene[80:160, 120:200] = (np.asarray(shrink(face, 80)) / 255) ** 2.2
    light = signal.fftconvolve(scene, psf[..., None], axes=(0, 1))[120:240, 160:320].clip(0)
    return np.random.default_rng(0).poisson(3e5 * light / light.max()) / 3e5


def solved(capture, psf):
    found = SolvedCapture.of(read_frame(capture), lineament.lensless_camera(psf))
    return found, to_bytes(found.picture)[20:100, 40:120]


@pytest.mark.parametrize(("wall", "beyond"), [(0, 0), (0.02, 0.06), (0.08, 0.15), (0.3, 0.25)])
def test_the_face_comes_back_before_a_wall_of_any_brightness(face, wall, beyond):
    found, picture = solved(shoot(face, wall), PSF)
    assert np.corrcoef(picture.ravel(), np.ravel(shrink(face, 80)))[0, 1] > 0.95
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
    assert np.corrcoef(picture.ravel(), np.ravel(shrink(face, 80)))[0, 1] > 0.92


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
