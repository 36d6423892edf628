"""Other people's models: taken from the user's folder, else the cache, else downloaded once."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import platformdirs

from lineament.errors import ModelError
from lineament.files.atomic import write_atomically


@dataclass(frozen=True)
class Model:
    """One file, pinned by its hash."""

    names: tuple[str, ...]
    """Its published name, then any other that the models folder may give it."""
    sha256: str
    source: str
    fetch: Callable[[str, Path], Path]
    """Downloads the file of this name into a folder, and gives its path."""
    way_out: str


def from_hub(repository: str, name: str, folder: Path) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download  # Slow to import, and needed once.

    return Path(hf_hub_download(repository, name, local_dir=folder, token=False))


def from_index(requirement: str, sha256: str, name: str, folder: Path) -> Path:
    """Have pip fetch one wheel from the user's own index; nothing is built or installed."""
    listing = folder / "requirement.txt"
    listing.write_text(f"{requirement} --hash=sha256:{sha256}\n")
    options = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--no-input", "--retries=1"]
    command = [sys.executable, "-I", "-m", "pip", "download", *options, "-r", listing, "-d", folder]
    subprocess.run(command, check=True, capture_output=True)  # type: ignore[arg-type]
    return folder / name


DETECTOR = Model(
    ("face_detection_yunet_2023mar.onnx", "yunet.onnx"),
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "https://huggingface.co/opencv/face_detection_yunet",
    partial(from_hub, "opencv/face_detection_yunet"),
    "--finder builtin",
)
RECOGNISER = Model(
    ("face_recognition_sface_2021dec.onnx",),
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    "https://huggingface.co/opencv/face_recognition_sface",
    partial(from_hub, "opencv/face_recognition_sface"),
    "--recogniser FILE",
)
_WHEEL = "e5d10e2be7df63f06123855ec591ca35dcb1d059eba47ddcb175d7d26b4019b5"
GENERATOR = Model(
    ("random_face-2021.7.21.1-py3-none-any.whl",),
    _WHEEL,
    "https://pypi.org/project/random-face/2021.7.21.1/",
    partial(from_index, "random_face==2021.7.21.1", _WHEEL),
    "--detail 0",
)


def cache_folder() -> Path:
    return Path(os.environ.get("LINEAMENT_CACHE") or platformdirs.user_cache_dir("lineament"))


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def locate(model: Model) -> Path:
    """The model's file, checked against its hash."""
    folder = os.environ.get("LINEAMENT_MODELS")
    for name in model.names if folder else ():
        path = Path(str(folder), name).expanduser()
        if path.is_file():
            if file_hash(path) != model.sha256:
                raise ModelError(f"{path} is damaged or another model; get it from {model.source}")
            return path
    cached = cache_folder() / model.names[0]
    if not cached.is_file() or file_hash(cached) != model.sha256:
        _download(
            model, cached, folder or f"{cached.parent} or the folder that LINEAMENT_MODELS names"
        )
    return cached


def _download(model: Model, target: Path, place: str) -> None:
    advice = f"get it from {model.source} and put it in {place}, or use {model.way_out}"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            path = model.fetch(target.name, Path(scratch))
            whole = file_hash(path) == model.sha256
        except Exception as error:  # Each client has its own errors, and one cure fits all.
            raise ModelError(f"could not download {target.name}: {advice}") from error
        if not whole:
            raise ModelError(f"the download of {target.name} is damaged: {advice}")
        write_atomically(target, path.read_bytes())
