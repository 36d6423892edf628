"""Reading JPEG's steps from pixels, and using them."""

import io

import numpy as np
import pytest
import torch
from helpers import shrink, tensor
from PIL import Image
from scipy import fft, stats
from skimage import data

import lineament
from lineament.faces.alignment import Square
from lineament.physics import Warp
from lineament.pixels import resize, to_grey
from lineament.solvers import jpeg
from lineament.solvers.fusion import fuse_frames


def saved(image, **options):
    stream = io.BytesIO()
    image.save(stream, **{"format": "JPEG"} | options)
    return Image.open(stream)


def test_blocks_and_cosines_are_jpegs():
    picture = torch.rand(2, 19, 30, generator=torch.Generator().manual_seed(0))
    blocks = jpeg.to_blocks(picture)
    assert torch.equal(jpeg.from_blocks(blocks, (19, 30)), picture)
    expected = fft.dctn(picture[1, 8:16, 16:24].numpy(), norm="ortho").ravel()
    assert np.allclose(blocks[1, 6] @ jpeg.cosines(), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_quality_is_read_from_the_pixels(face, seed):
    rng = np.random.default_rng(seed)
    quality, small = int(rng.integers(20, 91)), shrink(face, int(rng.integers(24, 200)))
    image = saved(small.convert("L" if seed % 3 == 0 else "RGB"), quality=quality)
    found = jpeg.find_quality(tensor(image))
    assert np.allclose(jpeg.steps_at(found) * 255, image.quantization[0], rtol=0.06, atol=1)


def test_no_quality_is_invented(face):
    small = shrink(face, 64)
    pictures = [
        face,
        small,
        shrink(face, 7),
        saved(small, format="WEBP"),
        saved(small, quality=100),
    ]
    pictures += [Image.new("L", (64, 64), level) for level in (0, 100, 255)]
    pictures += [shrink(face, 16).resize((128, 128), Image.NEAREST), data.checkerboard()]
    pictures += [saved(small, quality=70).crop((3, 3, 64, 64)), data.gravel(), data.text()]
    assert [jpeg.find_quality(tensor(x)) for x in pictures] == [None] * len(pictures)


@pytest.mark.parametrize("step", [0.5, 3, 40])
def test_unrounded_is_a_truncated_normal(step):
    misfit = torch.linspace(-60, 60, 241)
    pull, slope = jpeg.unrounded(misfit, torch.tensor(step), 2.0)
    exact = stats.truncnorm(*((misfit.double() + x) / 2 for x in (-step / 2, step / 2)), scale=2)
    assert np.allclose(pull, exact.mean(), atol=1e-3)
    assert np.allclose(slope, 1 - exact.var() / 4, atol=0.01)


def test_a_guess_that_rounds_to_the_picture_lacks_little(face):
    small = shrink(face, 48)
    picture, truth = tensor(saved(small, quality=50)), tensor(small)
    assert jpeg.unexplained(picture, truth, 50).std() < 0.15 * to_grey(picture - truth).std()
    assert jpeg.unexplained(picture, truth - 0.1, 50).mean() == pytest.approx(0.1, abs=0.01)


def test_compressed_frames_fuse_better_when_their_steps_are_known(face):
    rng, truth = np.random.default_rng(0), to_grey(tensor(shrink(face, 96)))
    frames = []
    for shift in rng.integers(-8, 9, (12, 2)):
        moved = shrink(np.roll(face, shift[::-1], (0, 1)), 48)
        pixels = tensor(lineament.simulate(moved, lineament.DistantCamera((48, 48), jpeg=60)))
        frames.append((pixels, Square.whole((96, 96)).moved(-complex(*shift) / 256).matrix(48)))
    pixels, matrices = (np.stack(parts) for parts in zip(*frames, strict=True))
    pixels, start = torch.from_numpy(pixels), resize(frames[0][0], (96, 96))
    sampling = Warp(torch.from_numpy(matrices).float(), (96, 96), (48, 48), "bilinear")
    plain, informed = (
        to_grey(fuse_frames(sampling, pixels, torch.ones(12, 1, 48, 48), start, steps)) - truth
        for steps in (None, jpeg.steps_at(60).expand(12, -1))
    )
    assert informed[:, 8:-8, 8:-8].std() < 0.92 * plain[:, 8:-8, 8:-8].std()
