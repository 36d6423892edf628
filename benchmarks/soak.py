"""1,000 mixed inputs, a tenth of them damaged, with the run killed three times.

python benchmarks/soak.py FACES
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import lineament

COUNT = 1000
KINDS = ("png", "jpg", "tif", "webp", "bmp", "heic")


def make_inputs(faces, folder):
    """Gives the paths of the good and of the damaged."""
    assert lineament.Restorer  # Loading it teaches Pillow HEIC.
    rng, good, damaged = np.random.default_rng(0), set(), set()
    for number in range(COUNT):
        path = folder / f"part {number % 3}" / f"é {number // 4}.{KINDS[number // 3 % len(KINDS)]}"
        path = path if path not in good | damaged else path.with_stem(f"={number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        side, mode = int(rng.integers(28, 80)), "L" if number % 7 == 0 else "RGB"
        Image.open(faces[number % len(faces)]).convert(mode).resize((side, side)).save(path)
        if number % 10 == 9:
            path.write_bytes(
                path.read_bytes()[: int(path.stat().st_size * rng.choice([0, 0.3, 0.6]))]
            )
        (damaged if number % 10 == 9 else good).add(path)
    return good, damaged


def main(faces, folder):
    good, damaged = make_inputs(faces, folder / "in")
    out = folder / "out"
    command = [
        sys.executable,
        "-m",
        "lineament",
        "restore",
        folder / "in",
        "-o",
        out,
        "--detail",
        "0",
    ]
    for share in (0.15, 0.4, 0.7):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None and len(list(out.rglob("*.json"))) < share * len(good):
                time.sleep(0.9)
            run.kill()
    done = subprocess.run(command, capture_output=True, text=True)

    errors = done.stderr.splitlines()
    assert done.returncode == 1
    assert sorted(line.split(": ")[1] for line in errors) == sorted(map(str, damaged)), errors
    sources, listed = [], set()
    for path in out.rglob("*.json"):
        record = lineament.read_record(path)
        sources.append((path.parent / record.input.path).resolve())
        for file in record.files():
            listed.add(path.parent / file)
            with Image.open(path.parent / file) as image:
                image.load()
                assert image.info["lineament:input"] == record.input.sha256
    assert sorted(sources) == sorted(path.resolve() for path in good)
    assert listed == set(out.rglob("*.png"))
    print(f"{len(sources)} whole results, {len(errors)} named errors, and no other picture")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sorted(Path(sys.argv[1]).iterdir()), Path(scratch))
