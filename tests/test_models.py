import dataclasses
import hashlib
import os
import pickle
from functools import partial

import numpy as np
import pytest
import safetensors.torch
import torch

import lineament
from lineament.networks import downloads
from lineament.networks.layers import fold_pixels, unfold_pixels
from lineament.networks.refiner import Refiner
from lineament.networks.store import load_generator
from lineament.networks.weight_files import SHIPPED, load_weights


@pytest.fixture(scope="module")
def generator(restorer):
    return load_generator()


def test_generator_matches_the_published_model(generator):
    """The expected values are OpenVINO's, for the author's own graph."""
    style = generator.style(torch.from_numpy(np.random.default_rng(0).standard_normal((1, 512))))
    picture = generator.render(generator.features(style), style)[0]
    assert style[0, :4].tolist() == pytest.approx([0.5171, -0.1053, 0.8380, -0.1046], abs=2e-4)
    assert picture.mean((1, 2)).tolist() == pytest.approx([0.3013, 0.0922, 0.1021], abs=2e-4)
    assert picture[:, 100, 901].tolist() == pytest.approx([0.3146, 0.3757, 0.4569], abs=2e-4)


def test_generator_gives_the_same_in_a_batch_and_on_a_crop(generator):
    torch.manual_seed(0)
    styles = generator.style(torch.randn(2, 512))
    features = generator.features(styles[:1])
    torch.testing.assert_close(generator.features(styles)[:1], features, atol=1e-3, rtol=0)
    whole = generator.render(features, styles[:1])[..., 256:512, 384:640]
    part = generator.render(features[..., 6:18, 10:22], styles[:1], 6, 10)[..., 64:-64, 64:-64]
    torch.testing.assert_close(part, whole, atol=1e-4, rtol=0)


def test_pixel_folding_round_trip():
    x = torch.arange(2 * 3 * 8 * 12.0).reshape(2, 3, 8, 12)
    assert torch.equal(unfold_pixels(fold_pixels(x, 4), 4), x)
    assert torch.equal(fold_pixels(x, 4)[0, :, 1, 2].sort().values, x[0, :, 4:8, 8:12].flatten())


def test_shipped_weights_stay_small():
    sizes = [path.stat().st_size for path in SHIPPED.glob("*.safetensors")]
    assert len(sizes) >= 3
    assert max(sizes) < 15e6
    assert sum(sizes) < 30e6


def test_wrong_weights_files_are_refused_and_nothing_in_them_runs(tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "pickle").write_bytes(pickle.dumps(Hostile()))
    (tmp_path / "cut").write_bytes((SHIPPED / "refiner.safetensors").read_bytes()[:100_000])
    for path in (tmp_path / "pickle", tmp_path / "cut", SHIPPED / "landmarks.safetensors"):
        with pytest.raises(lineament.ModelError, match="not a Lineament weights file"):
            load_weights(Refiner, path)
    assert not (tmp_path / "ran").exists()


def test_weights_from_a_later_release_say_so(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "next", {"network": "Refiner", "version": "99"})
    with pytest.raises(lineament.ModelError, match="newer"):
        load_weights(Refiner, tmp_path / "next")


@pytest.fixture
def model(offline):
    """A small model whose download is counted."""

    def fetch(name, folder):
        fetch.calls += 1
        (folder / name).write_bytes(fetch.content)
        return folder / name

    fetch.calls, fetch.content = 0, b"weights"
    return downloads.Model(
        ("a.bin", "b.bin"), hashlib.sha256(b"weights").hexdigest(), "its home", fetch, "--other"
    )


def test_download_is_cached_and_a_damaged_cache_heals(model):
    path = downloads.locate(model)
    assert downloads.locate(model) == path
    assert model.fetch.calls == 1
    path.write_bytes(b"weig")
    assert downloads.locate(model).read_bytes() == b"weights"


def test_damaged_download_is_not_kept(model):
    model.fetch.content = b"other"
    with pytest.raises(lineament.ModelError, match="damaged"):
        downloads.locate(model)
    assert not list(downloads.cache_folder().glob("*"))


def test_models_folder_comes_first_and_is_checked(model, tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAMENT_MODELS", str(tmp_path))
    (tmp_path / "b.bin").write_bytes(b"weights")
    assert downloads.locate(model) == tmp_path / "b.bin"
    assert model.fetch.calls == 0
    (tmp_path / "b.bin").write_bytes(b"other")
    with pytest.raises(lineament.ModelError, match="damaged or another model"):
        downloads.locate(model)


def test_real_download_from_the_hub(tmp_path, monkeypatch, unavailable):
    fetch = partial(downloads.from_hub, "timm/resnet18.a1_in1k")
    try:
        content = fetch("config.json", tmp_path).read_bytes()
    except OSError as error:
        unavailable(f"needs huggingface.co: {error}")
    monkeypatch.setenv("LINEAMENT_CACHE", str(tmp_path / "cache"))
    pinned = {
        "names": ("config.json",),
        "sha256": hashlib.sha256(content).hexdigest(),
        "fetch": fetch,
    }
    path = downloads.locate(dataclasses.replace(downloads.DETECTOR, **pinned))
    assert path == tmp_path / "cache" / "config.json"
    assert b"resnet18" in path.read_bytes()
