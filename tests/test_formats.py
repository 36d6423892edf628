"""What users stored with each format version still opens. The files in formats/ never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import lineament
from lineament.networks.landmarks import LandmarkNetwork
from lineament.networks.weight_files import SHIPPED, load_weights, read_notes, save_weights
from lineament.sparse.dictionary import CoupledDictionary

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
