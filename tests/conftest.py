import os
import socket
from pathlib import Path

import huggingface_hub.constants  # noqa: F401 (It reads HF_ENDPOINT once, which `offline` changes.)
import pytest
from helpers import framed_face
from matplotlib import cbook
from skimage import data

import lineament
from lineament.app.cli import run
from lineament.networks.recogniser import Recogniser
from lineament.training.loop import held_out_batch


def _unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(autouse=True)
def brief_validation(monkeypatch):
    """A run of a step or two would spend most of its time on the held-out faces."""
    for recipe in ("refiner", "encoder", "tuning"):
        monkeypatch.setattr(
            f"lineament.training.{recipe}.held_out_batch", lambda own, _: held_out_batch(own, 4)
        )


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test for want of data or a download; in CI that is a failure."""
    return _unavailable


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("LINEAMENT_TEST_DATA")
    if not folder or not Path(folder, "data").is_dir():
        _unavailable("needs the test data: set LINEAMENT_TEST_DATA")
    return Path(folder)


@pytest.fixture(scope="session")
def real(shared):
    return shared / "data" / "real"


@pytest.fixture
def with_yunet(shared, monkeypatch):
    monkeypatch.setenv("LINEAMENT_MODELS", str(shared / "models"))


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """No models folder, an empty cache, and a hub and a package index that refuse to connect."""
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
    for name in list(os.environ):
        if name.startswith("PIP_") or name == "LINEAMENT_MODELS":
            monkeypatch.delenv(name)
    for name, value in {
        "LINEAMENT_CACHE": str(tmp_path / "cache"),
        "HF_ENDPOINT": address,
        "PIP_INDEX_URL": address,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_CACHE_DIR": "1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("lineament.networks.downloads._failures", {})


@pytest.fixture(scope="session")
def judge(shared):
    return Recogniser(shared / "models" / "arcface-casia.onnx")


@pytest.fixture(scope="session")
def restorer():
    """The defaults, with the generator loaded."""
    restorer = lineament.Restorer()
    try:
        assert restorer.networks.generator
    except lineament.ModelError as error:
        _unavailable(str(error))
    return restorer


@pytest.fixture(scope="session")
def plain():
    """Needs no download."""
    return lineament.Restorer(lineament.Settings(detail=0, finder="builtin"))


@pytest.fixture(scope="session")
def astronaut():
    return data.astronaut()


@pytest.fixture(scope="session")
def hopper():
    return Path(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))


@pytest.fixture(scope="session")
def face(astronaut):
    """The astronaut in FFHQ framing: a 256-pixel Pillow image."""
    return framed_face(astronaut)


@pytest.fixture
def cli(capsys):
    """Runs the command; gives its status, and the lines of its output and of its errors."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return status, out.splitlines(), err.splitlines()

    return call
