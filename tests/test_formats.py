"""What users stored with each format version still opens. The files in formats/ never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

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


def without_added_parts(network):
    return {k: v for k, v in network.state_dict().items() if not k.startswith(network.ADDED)}


def test_version_1_weights_lack_parts_that_then_do_nothing(tmp_path):
    face, loaded = torch.rand(1, 3, 256, 256), {}
    for kind in (Refiner, Encoder):
        name = f"{kind.__name__.lower()}.safetensors"
        notes = read_notes(SHIPPED / name) | {"version": "1"}
        state = without_added_parts(load_weights(kind, SHIPPED / name))
        save_file({k: v.contiguous() for k, v in state.items()}, tmp_path / name, notes)
        loaded[kind] = load_weights(kind, tmp_path / name).float()
    assert not loaded[Encoder](face)[2].any()
    refiner, hints = loaded[Refiner], torch.zeros(1, 2)
    grown = refiner(face, hints)[0]
    for level in (*refiner.deeper_down, *refiner.deeper_up):
        del level[:]
    assert torch.equal(grown, refiner(face, hints)[0])


def test_version_1_checkpoint_goes_on_in_the_grown_network(face, tmp_path):
    faces, path = FaceSet(np.stack([np.asarray(face)] * 2)), tmp_path / "refiner.pt"
    old = RefinerRecipe(faces)
    for level in (*old.network.deeper_down, *old.network.deeper_up):
        del level[:]
    old.validate = dict
    list(train(old, Plan(1, 1), path, torch.device("cpu")))
    torch.save(torch.load(path) | {"version": 1}, path)
    grown = RefinerRecipe(faces)
    grown.validate = dict
    assert [report.step for report in train(grown, Plan(2, 1), path, torch.device("cpu"))] == [2]
    assert torch.allclose(grown.network.stem.weight, old.network.stem.weight, atol=1e-3)
