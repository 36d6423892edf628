"""Time per face through each interface, and the solvers, beside their peers in the same run.

python benchmarks/speed.py FACES PEER_PYTHON
"""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import torch
from peers import best_of
from PIL import Image
from torch.nn import functional as F

import lineament
from lineament.cameras.masks import contour_mask
from lineament.files.captures import read_frame
from lineament.pixels import from_array, to_array, to_linear
from lineament.solvers.lensless import solve

COUNT = 60
COMMAND = [sys.executable, "-m", "lineament"]


def peer(python, *arguments):
    script = Path(__file__).with_name("peers.py")
    done = subprocess.run([python, script, *arguments], check=True, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def command(*arguments):
    """Seconds, and the peak memory in megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def page_seconds(picture):
    """From the upload to the downloaded face."""
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        host = urlsplit(server.stdout.readline().split()[-1]).netloc
        part = '--b\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
        body = part.format("pictures", '; filename="x.png"').encode() + picture.read_bytes()
        body += f"\r\n{part.format('synthesise', '')}on\r\n--b--".encode()

        def ask(path, content=None):
            connection = http.client.HTTPConnection(host)
            headers = {
                "Cookie": "lineament=bench",
                "Content-Type": "multipart/form-data; boundary=b",
            }
            connection.request("POST" if content else "GET", path, content, headers)
            return connection.getresponse().read()

        def round_trip():
            job = "/jobs/" + json.loads(ask("/start/restore", body))["job"]
            while not (state := json.loads(ask(job)))["result"]:
                assert not state["error"], state
                time.sleep(0.02)
            ask(f"{job}/0-at-2.png")

        try:
            return best_of(4, round_trip)
        finally:
            server.terminate()


def faces(paths, python, folder):
    gfpgan = peer(python, "gfpgan")
    print(f"GFPGAN's network: {gfpgan:.2f} s")

    def show(name, seconds, remark=""):
        print(f"{name}: {seconds:.3f} s, {gfpgan / seconds:.1f}x {remark}", flush=True)

    for name in ("clean-32", "dim"):
        command("simulate", *paths, "--condition", name, "-o", folder / name)
    mask = ("--psf", folder / "dim/mask.png", "--boundary", "circular", "--gain", 1)
    runs = {
        "distant": ("clean-32", "--aligned"),
        "distant, with finding and the scene": ("clean-32",),
        "lensless": ("dim", "--aligned", *mask),
        "distant, --detail 0": ("clean-32", "--aligned", "--detail", 0),
        "distant, uhsr": ("clean-32", "--aligned", "--method", "uhsr"),
    }
    for number, (name, (inputs, *options)) in enumerate(runs.items()):
        first = min((folder / inputs).iterdir())
        cold, memory = command("restore", first, *options, "-o", folder / f"one-{number}")
        whole, _ = command("restore", folder / inputs, *options, "-o", folder / f"all-{number}")
        remark = f"(one face from cold: {cold:.1f} s, {memory:.0f} MB)"
        show(f"Command, {name}", (whole - cold) / (len(paths) - 1), remark)
    first, restorer = min((folder / "clean-32").iterdir()), lineament.Restorer()
    show("Python, to an array", best_of(6, lambda: restorer.restore(first, aligned=True)))
    show("Page, with finding and the scene", page_seconds(first))
    print(f"lineament --help: {command('--help')[0]:.2f} s")


def solvers(path, python, folder):
    scene = np.pad(
        Image.open(path).convert("RGB").resize((200, 200)), ((50, 50), (100, 100), (0, 0))
    )
    psf = F.pad(contour_mask(150, 14), (125, 125, 75, 75))
    camera = lineament.LenslessCamera(psf, gain=1, sensor=lineament.Sensor(2e4))
    capture = lineament.simulate(scene, camera)
    np.save(folder / "capture.npy", capture)
    np.save(folder / "psf.npy", to_array(psf.expand(3, -1, -1)))
    theirs, truth = peer(python, "lensless", folder), to_array(to_linear(from_array(scene)))

    def psnr(light):
        """In linear light, at the best gain, since the peer's scale is arbitrary."""
        light = light * (light * truth).sum() / (light * light).sum()
        return -10 * np.log10(np.mean((light - truth) ** 2))

    torch.set_num_threads(1)
    for name, seconds in theirs.items():

        def run(name=name):
            return solve(read_frame(capture), camera, name, 100).solution

        ours, solution = best_of(2, run), run()
        quality = psnr(to_array(solution.field_of(solution.light)))
        their_quality = psnr(np.load(folder / f"{name}.npy").squeeze())
        print(
            f"{name}: {ours:.2f} s, {quality:.1f} dB;"
            f" lensless {seconds:.2f} s, {their_quality:.1f} dB; {seconds / ours:.1f}x"
        )


if __name__ == "__main__":
    chosen = sorted(Path(sys.argv[1]).iterdir())[:COUNT]
    with tempfile.TemporaryDirectory() as scratch:
        faces(chosen, sys.argv[2], Path(scratch))
        solvers(chosen[0], sys.argv[2], Path(scratch))
