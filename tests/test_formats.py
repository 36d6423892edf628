"""What users stored with each format version still opens. The files in formats/ never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import lineament
from lineament.networks.encoder import Encoder
from lineament.networks.landmarks import LandmarkNetwork
from lineament.networks.refiner import Refiner
from lineament.networks.weight_files import SHIPPED, load_weights, read_notes, save_weights
from lineament.sparse.dictionary import CoupledDictionary
from lineament.training.faces import FaceSet
from lineament.training.loop import Plan, train
from lineament.training.refiner import RefinerRecipe

STORED = Path(__file__).with_name("formats")


def test_camera_file_version_1(tmp_path):
    np.save(tmp_path / "psf.npy", np.ones((96, 128)))
    camera = lineament.load_camera(shutil.copy(STORED / "camera-1.toml", tmp_path))
    assert (camera.size, camera.psf.shape, camera.gain) == ((64, 48), (1, 64, 48), 2)
    assert (camera.setup.solver, camera.setup.field, camera.setup.refocus) == ("admm", 0.8, True)
    assert (camera.setup.readout.black_level, camera.setup.readout.bayer) == (256, "RGGB")


def test_record_version_1():
    record = lineament.read_record(STORED / "record-1.json")
    assert record.files() == ["astronaut.face1.png", "astronaut.scene.png"]
    assert record.faces[0].landmarks[0] == pytest.approx((203.5, 101), abs=2)


def test_weights_version_1():
    dictionary = load_weights(CoupledDictionary, STORED / "dictionary-1.safetensors")
    assert (dictionary.side, dictionary.weight) == (1, 0.25)
    assert dictionary.atoms.flatten().tolist() == list(range(240))


def test_weights_carry_their_own_constants_and_those_without_get_the_usual(tmp_path):
    save_weights(LandmarkNetwork(found=0.5), tmp_path / "own.safetensors")
    assert load_weights(LandmarkNetwork, tmp_path / "own.safetensors").found == 0.5
    network = LandmarkNetwork()
    del network.arguments
    save_weights(network, tmp_path / "without.safetensors")
    assert load_weights(LandmarkNetwork, tmp_path / "without.safetensors").found == 0.989
    assert "found" in read_notes(SHIPPED / "landmarks.safetensors")["arguments"]


@pytest.mark.parametrize("kind", [Refiner, Encoder])
def test_version_1_weights_load_and_growing_changes_nothing(kind, tmp_path):
    name, path = f"{kind.__name__.lower()}.safetensors", tmp_path / "weights.safetensors"
    state = {k: v for k, v in load_file(SHIPPED / name).items() if not k.startswith(kind.ADDED)}
    save_file(state, path, read_notes(SHIPPED / name) | {"version": "1"})
    network = load_weights(kind, path)
    inputs = (torch.rand(1, 3, 256, 256), torch.zeros(1, 2))[: 1 + (kind is Refiner)]
    before = network(*inputs)
    network.grow()
    save_weights(network, path)
    grown = load_weights(kind, path)
    first, second, *steering = grown(*inputs)
    assert len(grown.state_dict()) > len(state)
    assert torch.equal(first, before[0])
    assert torch.equal(second, before[1])
    assert not any(part.any() for part in steering)


def test_version_1_checkpoint_goes_on_in_a_grown_network(face, tmp_path):
    faces, path = FaceSet(np.stack([np.asarray(face)] * 2)), tmp_path / "refiner.pt"

    def run(steps, grow):
        recipe = RefinerRecipe(faces)
        recipe.validate = dict
        (report,) = train(recipe, Plan(steps, 1, grow=grow), path, torch.device("cpu"))
        assert report.step == steps
        return recipe.network.state_dict()

    old = run(1, grow=False)
    torch.save(torch.load(path) | {"version": 1}, path)
    grown, later = run(2, grow=True), run(3, grow=False)
    assert len(later) == len(grown) > len(old)
    assert torch.allclose(grown["stem.weight"], old["stem.weight"], atol=1e-3)
