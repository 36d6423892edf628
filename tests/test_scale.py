"""Threads, batches, half precision, a Ray cluster and torchrun."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import psnr, shrink
from PIL import Image

import lineament
from lineament.networks.batching import Batched
from lineament.pipeline.workers import Task, Threads, in_order

BIN = Path(sys.executable).parent
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, face):
    folder = tmp_path_factory.mktemp("inputs")
    for number in range(24):
        shrink(face, 30 + number).save(folder / f"{number}.png")
    return folder


def pictures(folder):
    return {path.name: sha256(path.read_bytes()).digest() for path in folder.glob("*.png")}


def test_threads_keep_order_bound_their_lead_and_leave_large_tasks_alone(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    running, planned = set(), []

    def tasks():
        for number in range(30):

            def work(_, number=number):
                running.add(number)
                time.sleep(0.002 * (number % 3))
                company = len(running) - 1
                running.remove(number)
                return number, company

            planned.append(number)
            yield number, Task(work, alone=number % 10 == 5)

    for place, (key, wait) in enumerate(in_order(Threads(None, CPU, 30), tasks())):
        number, company = wait()
        assert place == key == number > len(planned) - 7
        assert number % 10 != 5 or company == 0


def test_calls_that_meet_share_a_batch_and_its_errors():
    sizes, gate = [], threading.Barrier(9)

    def double(x):
        sizes.append(len(x))
        time.sleep(0.05)
        if (x < 0).any():
            raise ValueError
        return (2 * x,)

    def call(number):
        gate.wait()
        return float(batched(torch.tensor(number))[0])

    batched = Batched(double, CPU, 4)
    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(call, range(9))) == list(range(0, 18, 2))
        assert 1 < max(sizes) <= 4
        failed = [pool.submit(call, -1) for _ in range(9)]
        assert all(isinstance(future.exception(), ValueError) for future in failed)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_an_accelerators_batches_and_precision_agree(dtype, restorer, face, monkeypatch):
    faces = [shrink(face, side) for side in (32, 40, 48)]
    faces = faces[: 1 if dtype == torch.float16 else 3]  # A CPU is slow in it.
    expected = [restorer.restore(small, aligned=True).faces[0].array for small in faces]
    monkeypatch.setattr("lineament.networks.store.fast_dtype", lambda _: dtype)
    monkeypatch.setattr("lineament.networks.store.batch_size", lambda _: 4)
    other = lineament.Restorer()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda x: other.restore(x, aligned=True), faces))
    assert min(map(psnr, (result.faces[0].array for result in results), expected)) > 42


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def cluster(restorer):
    """A head with two workers, on loopback; gives its address and its process."""
    port, scratch = free_port(), tempfile.mkdtemp(prefix="ray")
    options = f"--head --block --node-ip-address 127.0.0.1 --port {port} --num-cpus 2 --num-gpus 0"
    options += " --include-dashboard false --disable-usage-stats --object-store-memory 300000000"
    patch = pytest.MonkeyPatch()
    patch.setenv("RAY_AUTH_MODE", "token")
    patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    head = psutil.Popen(
        [BIN / "ray", "start", *options.split(), "--temp-dir", scratch],
        env=os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        assert any("runtime started" in line for line in head.stdout)
        yield f"127.0.0.1:{port}", head
    finally:
        for process in [*head.children(recursive=True), head]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        head.communicate()
        patch.undo()
        shutil.rmtree(scratch, ignore_errors=True)


def listens_on(process):
    return {
        c.laddr.ip.removeprefix("::ffff:")
        for c in process.net_connections()
        if c.status == "LISTEN"
    }


def test_a_killed_ray_worker_loses_nothing(cluster, cli, inputs, tmp_path):
    address, head = cluster
    (tmp_path / "bad.png").write_text("not a picture")
    call = "restore", inputs, tmp_path / "bad.png", "--aligned", "--detail", 0
    run = psutil.Popen(
        [BIN / "lineament", *map(str, call), "--ray", address, "-o", tmp_path / "ray"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    lines = [run.stdout.readline() for _ in range(6)]
    assert listens_on(run) <= {"127.0.0.1", "::1"}
    workers = [p for p in head.children(recursive=True) if "ray::_run" in " ".join(p.cmdline())]
    assert workers
    workers[0].kill()
    lines += run.stdout.readlines()
    errors = [line for line in run.communicate()[1].splitlines() if line.startswith("error")]
    assert run.returncode == 1
    assert lines[-1].startswith("24 done, 1 failed")
    assert errors == cli(*call, "-o", tmp_path / "here")[2]
    assert pictures(tmp_path / "ray") == pictures(tmp_path / "here")
    assert len(list((tmp_path / "ray").glob("*.json"))) == 24


def test_evaluation_on_ray_is_the_same(cluster, cli, shared, tmp_path):
    call = "evaluate", shared / "data/test/ffhq256", "--limit", 4, "--conditions", "cctv-44"
    call += "--recogniser", shared / "models/arcface-casia.onnx"
    command = [BIN / "lineament", *map(str, call), "--ray", cluster[0], "-o", tmp_path / "ray"]
    subprocess.run(command, check=True, capture_output=True)
    cli(*call, "-o", tmp_path / "here")
    there, here = (
        json.loads((tmp_path / f"{x}/evaluation.json").read_text()) for x in ("ray", "here")
    )
    assert there == here


@pytest.mark.parametrize("address", ["local", "ray://127.0.0.1:10001", None])
def test_no_cluster_is_ever_started(address, cli, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    address = address or f"127.0.0.1:{free_port()}"
    status, _, (line,) = cli("restore", inputs, "--ray", address, "-o", tmp_path)
    assert (status, address in line) == (2, True)


def test_torchrun_trains_as_one_process_does(cli, face, tmp_path):
    (tmp_path / "faces").mkdir()
    for turn in range(4):
        face.rotate(5 * turn).save(tmp_path / f"faces/{turn}.png")
    Image.fromarray(lineament.random_mask(64)[0].numpy() > 0).save(tmp_path / "mask.png")
    call = "train", "enhancer", tmp_path / "faces", "--psf", tmp_path / "mask.png", "--steps", 12
    cli(*call, "-o", tmp_path / "one")
    cli(*call, "--batch", 2, "-o", tmp_path / "half")
    port = free_port()
    start = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} -m lineament"
    command = [BIN / "torchrun", *start.split(), *map(str, call), "-o", tmp_path / "two"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert done.stdout.count("finished") == 1
    one, two, half = (
        torch.load(tmp_path / name / "enhancer.pt")["network"]["head.weight"].numpy()
        for name in ("one", "two", "half")
    )
    assert np.linalg.norm(two - one) < 0.2 * np.linalg.norm(half - one)
