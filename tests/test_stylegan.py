import os
import pickle
import pickletools
from pathlib import Path

import pytest
import safetensors.torch
import torch

import lineament
from lineament.networks.pickles import read_generator
from lineament.networks.stylegan import is_pickle, load_stylegan
from lineament.networks.weight_files import SHIPPED

FILES = Path(__file__).with_name("stylegan")
KINDS = "stylegan2", "stylegan2-tensorflow", "stylegan3-t", "stylegan3-r"


@pytest.mark.parametrize("kind", KINDS)
def test_matches_the_reference_implementation(kind):
    expected = safetensors.torch.load_file(FILES / "expected.safetensors")
    generator = load_stylegan(FILES / f"{kind}.pkl")
    styles = generator.style(expected[f"{kind}.latents"])[None]
    assert styles.shape[1] == generator.layers
    assert (generator.synthesise(styles) - expected[f"{kind}.picture"]).abs().max() < 1e-4


def test_tensorflows_noise_strengths_are_numpy_scalars():
    path = FILES / "stylegan2-tensorflow.pkl"
    assert "scalar" in {argument for _, argument, _ in pickletools.genops(path.read_bytes())}
    assert read_generator(path)["synthesis.b4.conv1.noise_strength"] == pytest.approx(0.030933768)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_gradients_match_finite_differences(kind):
    generator = load_stylegan(FILES / f"{kind}.pkl").double()
    noise = torch.Generator().manual_seed(0)
    styles, step = torch.randn(2, 1, generator.layers, 16, generator=noise, dtype=torch.double)

    def cost(x):
        return generator.synthesise_middle(x).square().sum()

    (gradient,) = torch.autograd.grad(cost(styles.requires_grad_()), styles)
    with torch.no_grad():
        slope = (cost(styles + 1e-7 * step) - cost(styles - 1e-7 * step)) / 2e-7
    assert float((gradient * step).sum()) == pytest.approx(float(slope), rel=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_no_tensor_stays_behind_on_another_device(kind):
    generator = load_stylegan(FILES / f"{kind}.pkl").to("meta")
    styles = generator.style(torch.zeros(generator.layers, 16))[None]
    assert generator.synthesise(styles).shape == (1, 3, 32, 32)


def test_nothing_in_a_pickle_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    path = tmp_path / "trap.pkl"
    path.write_bytes(pickle.dumps({"G_ema": Trap()}))
    with pytest.raises(lineament.ModelError, match="StyleGAN2 or StyleGAN3"):
        load_stylegan(path)
    assert not (tmp_path / "sprung").exists()


def test_a_cut_file_is_named(tmp_path):
    path = tmp_path / "cut.pkl"
    path.write_bytes((FILES / "stylegan2.pkl").read_bytes()[:20000])
    with pytest.raises(lineament.ModelError, match=r"cut\.pkl.*damaged"):
        load_stylegan(path)


def test_pickles_are_told_by_content():
    assert all(is_pickle(FILES / f"{kind}.pkl") for kind in KINDS)
    assert not any(map(is_pickle, SHIPPED.iterdir()))


def test_mobilestylegan_gives_each_layer_its_own_style(restorer):
    generator = restorer.networks.generator
    style = generator.style(torch.randn(1, 512, generator=torch.Generator().manual_seed(0))).float()
    styles = style[:, None].repeat(1, generator.layers, 1)
    whole = generator.synthesise(style).float()
    assert torch.equal(generator.synthesise(styles).float(), whole)
    part = generator.synthesise_middle(styles.requires_grad_()).float()
    assert (part - whole[..., 128:896, 128:896])[..., 32:-32, 32:-32].abs().mean() < 0.02
    part.square().mean().backward()
    assert (styles.grad[0].abs().sum(1) > 0).all()
