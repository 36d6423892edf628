"""Other people's models: taken from the user's folder, else the cache, else downloaded once."""

import contextlib
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from lineament.errors import ModelError
from lineament.files.atomic import write_atomically

_SILENCE_SECONDS = 10.0
"""The longest wait on one socket. A slow download goes on for as long as bytes arrive."""
_ANSWER_SECONDS = 15.0
"""The longest wait for a download to start. A socket's timeout does not bound it: a name look-up
has none, and it runs anew for each of a host's addresses."""
_failures: dict[str, str] = {}
"""Why a download failed in this run: by host where that was out of reach, else by hash."""


class DownloadError(ModelError):
    """A model is not on this machine, and could not be fetched."""


@dataclass(frozen=True)
class Model:
    """One file, pinned by its hash."""

    names: tuple[str, ...]
    """Its published name, then any other that the models folder may give it."""
    sha256: str
    source: str
    fetch: Callable[[str, Path], Path]
    """Downloads the file of this name into a folder, and gives its path. It raises
    ConnectionError where the host is out of reach, and another OSError for any other cause."""
    way_out: str

    @property
    def host(self) -> str:
        return urlsplit(self.source).netloc


def from_hub(repository: str, name: str, folder: Path) -> Path:
    """One request, through the hub's own client: `hf_hub_download` retries for minutes."""
    import huggingface_hub  # Slow to import, and needed once.

    url = huggingface_hub.hf_hub_url(repository, name, endpoint=os.environ.get("HF_ENDPOINT"))
    host = urlsplit(url).hostname
    try:
        client = huggingface_hub.get_session()
        request = client.build_request("GET", url, timeout=_SILENCE_SECONDS)
        with contextlib.closing(_in_time(partial(client.send, request, stream=True))) as response:
            content = response.read()
    except Exception as error:  # Its HTTP library, and so its errors, change between releases.
        raise ConnectionError(f"{host}: {str(error) or type(error).__name__}") from error
    if not response.is_success:
        raise OSError(f"{host}: HTTP {response.status_code} {response.reason_phrase}")
    (folder / name).write_bytes(content)
    return folder / name


def _in_time[Answer](call: Callable[[], Answer]) -> Answer:
    """Its thread is a daemon, since an executor's would keep the process from ending."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(_ANSWER_SECONDS)
    if not answer.done():
        raise TimeoutError(f"no answer in {_ANSWER_SECONDS:g} s")
    return answer.result()


def from_index(requirement: str, sha256: str, name: str, folder: Path) -> Path:
    """Have pip fetch one wheel from the user's own index; nothing is built or installed."""
    listing, log = folder / "requirement.txt", folder / "pip.log"
    listing.write_text(f"{requirement} --hash=sha256:{sha256}\n")
    log.touch()
    command = [sys.executable, "-I", "-X", "utf8", "-m", "pip", "download", "--no-deps"]
    command += ["--only-binary=:all:", "--require-hashes", "-r", str(listing), "-d", str(folder)]
    command += ["--no-input", "--disable-pip-version-check", "--no-color", f"--log={log}"]
    command += ["--retries=0", f"--timeout={_SILENCE_SECONDS}"]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | {"PIP_RESUME_RETRIES": "0"},  # As an option, older pips would refuse it.
        encoding="utf-8",
        errors="replace",
    ) as pip:
        try:
            _, complaints = pip.communicate(timeout=_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            if b"Downloading " not in log.read_bytes():
                pip.kill()
                raise ConnectionError(f"pip: no answer in {_ANSWER_SECONDS:g} s") from None
            _, complaints = pip.communicate()
    if pip.returncode:
        raise OSError(f"pip: {_pips_cause(log.read_text('utf-8', 'replace'), complaints)}")
    return folder / name


def _pips_cause(log: str, complaints: str) -> str:
    """Of an index out of reach, pip says only "No matching distribution"; its log says why."""
    unreached = re.findall(r"Could not fetch URL (.*) - skipping", log)
    if unreached and "No matching distribution" in complaints:
        # Older pips wrap the cause in urllib3's account of its pool and connection objects.
        cause = re.sub(r"\w+Pool\(.*?\(Caused by (.*)\)$", r"\1", unreached[0])
        return re.sub(r"<[^<>]* at 0x\w+>[:,] ", "", cause)
    lines = complaints.strip().splitlines() or ["it stopped without a message"]
    errors = [line for line in lines if re.match(r"ERROR: |× |[\w.]+Error: ", line)]
    return (errors or lines)[-1].removeprefix("ERROR: ").removeprefix("× ")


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
    """The model's file, checked against its hash. A failed download is not tried again."""
    if path := _find(model):
        return path
    cause = _failures.get(model.host) or _failures.get(model.sha256)
    if cause is None:
        try:
            return _download(model)
        except OSError as error:
            cause = str(error)
            _failures[model.host if isinstance(error, ConnectionError) else model.sha256] = cause
    place = _models_folder() or f"{cache_folder()} or the folder that LINEAMENT_MODELS names"
    raise DownloadError(
        f"could not download {model.names[0]} ({cause}): get it from {model.source}"
        f" and put it in {place}, or use {model.way_out}"
    )


def forget_failures() -> None:
    """Let downloads be tried again, as at the start of a run."""
    _failures.clear()


def _models_folder() -> Path | None:
    folder = os.environ.get("LINEAMENT_MODELS")
    return Path(folder).expanduser() if folder else None


def _find(model: Model) -> Path | None:
    """A wrong file in the user's folder is an error; one in the cache is downloaded again."""
    if folder := _models_folder():
        for path in filter(Path.is_file, (folder / name for name in model.names)):
            if file_hash(path) != model.sha256:
                raise ModelError(f"{path} is damaged or another model; get it from {model.source}")
            return path
    cached = (cache_folder() / name for name in model.names)
    return next((p for p in cached if p.is_file() and file_hash(p) == model.sha256), None)


def _download(model: Model) -> Path:
    target = cache_folder() / model.names[0]
    # On Windows, a pip that was just killed may still hold its log open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = model.fetch(target.name, Path(scratch))
        if file_hash(path) != model.sha256:
            raise OSError("it arrived damaged")
        write_atomically(target, path.read_bytes())
    return target
