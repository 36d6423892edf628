"""Timing each interface, and the peers."""

import contextlib
import http.client
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

COMMAND = [sys.executable, "-m", "lineament"]


def peer(python, *arguments):
    script = Path(__file__).with_name("peers.py")
    done = subprocess.run([python, script, *arguments], check=True, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def command(*arguments):
    """Seconds, and the peak memory in megabytes."""
    # A child starts with its parent's peak, so the parent must be a small process: this file.
    done = subprocess.check_output([sys.executable, __file__, *map(str, arguments)])
    return json.loads(done)


@contextlib.contextmanager
def page():
    """Gives what uploads some files, waits, and downloads the first face."""
    serve = [*COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        host = urlsplit(server.stdout.readline().split()[-1]).netloc

        def ask(path, content=None):
            connection = http.client.HTTPConnection(host)
            kind = "multipart/form-data; boundary=b"
            headers = {"Cookie": "lineament=bench", "Content-Type": kind}
            connection.request("POST" if content else "GET", path, content, headers)
            return connection.getresponse().read()

        def round_trip(fields):
            body = b"".join(_part(name, value) for name, value in fields) + b"--b--"
            job = "/jobs/" + json.loads(ask("/start/restore", body))["job"]
            while not (state := json.loads(ask(job)))["result"]:
                assert not state["error"], state
                time.sleep(0.01)
            assert ask(f"{job}/0-{state['result']['faces'][0]['stages'][-1]}.png")[1:4] == b"PNG"

        try:
            yield round_trip
        finally:
            server.terminate()


def _part(name, value):
    is_file = isinstance(value, Path)
    head = f'--b\r\nContent-Disposition: form-data; name="{name}"'
    head += f'; filename="{value.name}"' if is_file else ""
    return (
        f"{head}\r\n\r\n".encode() + (value.read_bytes() if is_file else value.encode()) + b"\r\n"
    )


if __name__ == "__main__":
    start = time.perf_counter()
    subprocess.run([*COMMAND, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000]))
