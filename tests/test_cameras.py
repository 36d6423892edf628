import io

import numpy as np
import pytest
import torch
from helpers import psnr, shrink, tensor
from PIL import Image
from scipy import ndimage

import lineament
from lineament.cameras import masks
from lineament.pixels import to_display, to_linear


def test_srgb_curve():
    assert to_linear(torch.tensor([0, 0.02, 0.5, 1])).tolist() == pytest.approx(
        [0, 0.001548, 0.21404, 1], abs=1e-5
    )
    values = torch.linspace(-0.1, 1.2, 500)
    torch.testing.assert_close(to_display(to_linear(values)), values)


@pytest.mark.parametrize("electrons", [5, 400_000])
def test_shot_and_read_noise_have_their_variance(electrons):
    light = torch.full((1, 300, 300), 0.4)
    read = 0.5 / electrons**0.5
    seen = lineament.Sensor(electrons, read).read(light, np.random.default_rng(0))
    assert seen.mean().item() == pytest.approx(0.4, rel=0.01)
    assert seen.var().item() == pytest.approx(0.4 / electrons + read**2, rel=0.02)


def test_quantisation_rounds_and_clips():
    seen = lineament.Sensor(bits=2).read(torch.tensor([-1, 0.2, 0.6, 2]), np.random.default_rng(0))
    assert (seen * 3).tolist() == [0, 1, 2, 3]


def test_distant_camera_matches_pillow(face):
    clean = lineament.simulate(face, lineament.DistantCamera((44, 44)))
    assert np.abs(clean.astype(int) - np.asarray(shrink(face, 44))).max() <= 2  # It rounds twice.

    soft = ndimage.gaussian_filter(np.asarray(face, float), (0.5 * 256 / 44,) * 2 + (0,))
    stream = io.BytesIO()
    shrink(soft.round().astype(np.uint8), 44).save(stream, "JPEG", quality=70)
    got = lineament.simulate(face, lineament.DistantCamera((44, 44), blur=0.5, jpeg=70))
    assert psnr(got, Image.open(stream)) > 40


def test_lensless_camera_mixes_light_not_display_values():
    scene = np.zeros((16, 16), np.uint8)
    scene[:8] = 128
    flat = np.ones((16, 16), np.float32)
    light, coded = (
        lineament.simulate(scene, lineament.lensless_camera(flat, boundary="circular", transfer=t))
        for t in ("linear", "display")
    )
    np.testing.assert_allclose(light, 0.21586 / 2, atol=1e-5)
    np.testing.assert_allclose(coded, 128 / 255 / 2, atol=1e-5)


def test_default_mask_is_the_benchmarks(shared):
    assert torch.equal(masks.random_mask(256), tensor(Image.open(shared / "data/test/mask.png")))


@pytest.mark.parametrize(
    ("psf", "cause"), [(np.zeros((9, 9)), "empty"), (np.full((9, 9), np.nan), "not numbers")]
)
def test_useless_psf_is_refused(psf, cause):
    with pytest.raises(lineament.InputError, match=cause):
        lineament.lensless_camera(psf)
