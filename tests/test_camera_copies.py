"""A tuned camera's file still leads to the PSF of the camera that it came from."""

import ntpath
import tomllib

import pytest

from lineament.calibration.folder import copy_camera


@pytest.fixture
def source(tmp_path):
    (tmp_path / "camera").mkdir()
    (tmp_path / "camera/camera.toml").write_text('version = 1\n[psf]\nfile = "psf.npy"\n')
    return tmp_path.resolve() / "camera/camera.toml"


def psf_of_copy(source, folder):
    return tomllib.loads(copy_camera(source, folder, "r.safetensors").read_text())["psf"]["file"]


def test_path_is_relative(source, tmp_path):
    assert psf_of_copy(source, tmp_path / "run") == "../camera/psf.npy"


def test_path_to_another_windows_drive_is_absolute(source, tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.relpath", lambda a, b: ntpath.relpath(f"C:{a}", f"D:{b}"))
    assert psf_of_copy(source, tmp_path / "run") == source.with_name("psf.npy").as_posix()


def test_path_from_a_linked_folder_starts_where_the_folder_is(source, tmp_path):
    (tmp_path / "deep/run").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/run")
    assert psf_of_copy(source, tmp_path / "link") == "../../camera/psf.npy"
