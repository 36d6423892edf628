"""What users stored with each format version still opens. The files in formats/ never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import lineament
from lineament.networks.weight_files import load_weights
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
