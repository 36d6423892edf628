"""Downloads from a hub and a package index on loopback that fail in each usual way."""

import hashlib
import io
import re
import socket
import threading
import time
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lineament.networks import downloads

NAME = "tiny-1-py3-none-any.whl"
SILENCE = 0.5


def tiny_wheel():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as wheel:
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")
    return stream.getvalue()


CONTENT = tiny_wheel()
HASH = hashlib.sha256(CONTENT).hexdigest()
FETCHES = {
    "hub": partial(downloads.from_hub, "some/one"),
    "index": partial(downloads.from_index, "tiny==1", HASH),
}


def model_on(host, name=NAME, sha256=HASH):
    return downloads.Model((name, "b.whl"), sha256, f"https://{host}/x", FETCHES[host], "--other")


@pytest.fixture(params=FETCHES)
def model(request, offline, monkeypatch):
    monkeypatch.setattr(downloads, "_SILENCE_SECONDS", SILENCE)
    return model_on(request.param)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, fault = self.server, self.server.fault
        server.requests += 1
        if fault == "silent":
            server.closing.wait()
        elif fault == "missing":
            self.send_error(404)
        elif self.path == "/tiny/":
            self.reply(f'<!DOCTYPE html><a href="/{NAME}">{NAME}</a>'.encode())
        elif self.path != f"/{NAME}":  # The hub sends its files from elsewhere.
            self.reply(b"", 302)
        else:
            self.reply(CONTENT[::-1] if fault == "damaged" else CONTENT, fault=fault)

    def reply(self, content, status=200, fault=None):
        self.send_response(status)
        self.send_header("Location", f"/{NAME}")
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        sent = 0
        while fault == "slow" and time.monotonic() < self.server.slow_until:
            sent += self.wfile.write(content[sent : sent + 1])
            time.sleep(SILENCE / 5)
        self.wfile.write(content[sent : 50 if fault == "stalls" else None])
        if fault == "stalls":
            self.server.closing.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(offline, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.requests, server.closing = None, 0, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for name in ("HF_ENDPOINT", "PIP_INDEX_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        yield server
        server.closing.set()
        server.shutdown()


def failure(model):
    with pytest.raises(downloads.DownloadError) as caught:
        downloads.locate(model)
    return str(caught.value)


def test_refusal_is_one_line_with_cause_file_source_and_folder(model, tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAMENT_MODELS", str(tmp_path))
    advice = f"): get it from {model.source} and put it in {tmp_path}, or use --other"
    pattern = rf"could not download {NAME} \(.*127\.0\.0\.1.*refused.*{re.escape(advice)}"
    assert re.fullmatch(pattern, failure(model))
    assert " at 0x" not in failure(model)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("silent", "timed out|didn't respond"),
        ("stalls", "timed out|not enough bytes"),
        ("missing", "404"),
        ("damaged", "damaged|DO NOT MATCH THE HASHES"),
    ],
)
def test_each_fault_is_named_and_met_once(model, server, fault, cause):
    server.fault = fault
    message, requests = failure(model), server.requests
    assert re.search(cause, message)
    assert "\n" not in message
    assert requests == (2 if fault in ("stalls", "damaged") else 1)
    assert (failure(model), server.requests) == (message, requests)


def test_waiting_ends_though_no_socket_times_out(model, server, monkeypatch):
    monkeypatch.setattr(downloads, "_SILENCE_SECONDS", 60)
    monkeypatch.setattr(downloads, "_ANSWER_SECONDS", 1)
    server.fault, started = "silent", time.monotonic()
    assert "no answer in 1 s" in failure(model)
    assert time.monotonic() - started < 5


def test_slow_download_is_not_cut_off(model, server, monkeypatch):
    limit = {"hub": 2, "index": 6}[model.host]  # pip takes a while to start.
    monkeypatch.setattr(downloads, "_ANSWER_SECONDS", limit)
    server.fault, server.slow_until = "slow", time.monotonic() + limit + 1
    assert downloads.locate(model).read_bytes() == CONTENT


def test_failed_name_look_up_is_named(offline, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert "Name or service not known" in failure(model_on("hub"))


def test_dead_host_is_spared_for_other_models_until_failures_are_forgotten(server, monkeypatch):
    monkeypatch.setattr(downloads, "_SILENCE_SECONDS", SILENCE)
    server.fault = "silent"
    failure(model_on("hub", "first.onnx", "0" * 64))
    server.fault = None
    assert re.search(f"{NAME}.*timed out", failure(model_on("hub")))
    assert server.requests == 1
    downloads.forget_failures()
    assert downloads.locate(model_on("hub")).read_bytes() == CONTENT


def test_one_missing_file_or_dead_host_does_not_stop_others(server, monkeypatch):
    server.fault = "missing"
    failure(model_on("hub", "first.onnx", "0" * 64))
    with monkeypatch.context() as hurried:
        hurried.setattr(downloads, "_ANSWER_SECONDS", 0)
        failure(model_on("index", "second.whl", "1" * 64))
    server.fault = None
    assert downloads.locate(model_on("hub")).read_bytes() == CONTENT


@pytest.mark.parametrize("place", [f"models/{NAME}", f"cache/{NAME}", "cache/b.whl"])
def test_file_put_in_place_after_a_failure_is_found(offline, place, tmp_path, monkeypatch):
    monkeypatch.setenv("LINEAMENT_MODELS", str(tmp_path / "models"))
    model, path = model_on("hub"), tmp_path / place
    failure(model)
    path.parent.mkdir()
    path.write_bytes(CONTENT[:-1])
    path.write_bytes(CONTENT)
    assert downloads.locate(model) == path


def test_cache_that_cannot_be_written_is_the_cause(server, tmp_path):
    (tmp_path / "cache").touch()
    assert re.search(r"\(.*exists.*cache'\)", failure(model_on("hub")))
