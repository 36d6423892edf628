"""Training where the networks run in float16: on MPS, and on CUDA cards without bfloat16."""

import copy

import pytest
import torch

from lineament.networks.encoder import Encoder
from lineament.networks.refiner import Refiner
from lineament.networks.store import load_generator
from lineament.networks.weight_files import SHIPPED, load_weights
from lineament.training.encoder import EncoderRecipe
from lineament.training.faces import load_faces
from lineament.training.loop import held_out_batch
from lineament.training.samples import draw_samples
from lineament.training.tuning import TuningRecipe


@pytest.fixture(scope="module")
def generator(restorer):
    return load_generator().half()


@pytest.fixture(scope="module")
def samples(generator, tmp_path_factory):
    return draw_samples(generator, 2, tmp_path_factory.mktemp("samples") / "samples.npy")


@pytest.mark.parametrize("name", ["encoder", "tuning"])
def test_gradients_are_those_of_float32(name, generator, samples, face, tmp_path):
    for file in ("a.png", "b.png"):
        face.save(tmp_path / file)
    refiner = load_weights(Refiner, SHIPPED / "refiner.safetensors").half()

    def gradient(generator):
        torch.manual_seed(0)
        if name == "encoder":
            recipe = EncoderRecipe(generator, samples)
        else:
            encoder = load_weights(Encoder, SHIPPED / "encoder.safetensors")
            recipe = TuningRecipe(encoder, generator, refiner, load_faces(tmp_path), samples)
        recipe.loss(*held_out_batch(recipe, 2 if name == "encoder" else 1)).backward()
        return torch.cat([p.grad.flatten() for p in recipe.network.parameters()])

    ours, expected = gradient(generator), gradient(copy.deepcopy(generator).float())
    assert (ours - expected).norm() < 1e-5 * expected.norm()
    assert generator.constant.dtype == torch.float16
