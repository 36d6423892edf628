"""Identity on real captures and clips, and bursts under stress.

    python benchmarks/real.py DATA JUDGE.onnx [captures] [clips] [bursts]

DATA holds real/radial-mask, real/videos and test/ffhq256, as docs/benchmarks.md describes.
"""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

import lineament
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.conditions import condition
from lineament.files.pictures import read_face
from lineament.files.video import Video
from lineament.networks.recogniser import Recogniser
from lineament.pixels import from_array, to_bytes

DATA, JUDGE = Path(sys.argv[1]), Recogniser(Path(sys.argv[2]))
RESTORER = lineament.Restorer(lineament.Settings(finder="builtin", scale=1))
LINEAR = lineament.Restorer(
    lineament.Settings(finder="builtin", scale=1, method="linear"), RESTORER.networks
)


def template(result):
    return (
        JUDGE.template(at_size(from_array(result.faces[0].array), 256))
        if result.faces
        else np.zeros(128)
    )


def encode(path, frames, crf):
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 25, {"crf": str(crf)})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        output.mux(stream.encode())
    return path


def captures(folder):
    source = DATA / "real/radial-mask"
    camera, truth = (
        lineament.lensless_camera(source / "psf.tiff"),
        template(LINEAR.restore(source / "00006-truth.jpg")),
    )
    for exposure in ("15", "05", "02"):
        scores = [
            template(r.restore(source / f"00006-{exposure}ms.tiff", camera)) @ truth
            for r in (LINEAR, RESTORER)
        ]
        print(f"{exposure} ms: linear {scores[0]:.3f}, anchored {scores[1]:.3f}")


def clips(folder):
    """Each shrunk to 11 pixels between the eyes, against its own full-size face."""
    for path in sorted((DATA / "real/videos").iterdir()):
        full = LINEAR.restore(path)
        shrink = 11 / np.linalg.norm(full.faces[0].landmarks[1] - full.faces[0].landmarks[0])
        frames = [Image.fromarray(frame.array) for frame in Video(path)]
        size = [2 * round(length * shrink / 2) for length in frames[0].size]
        small = encode(
            folder / "small.mp4", [np.asarray(f.resize(size, Image.BICUBIC)) for f in frames], 18
        )
        fused, truth = RESTORER.restore(small), template(full)
        singles = [
            template(RESTORER.restore(frame.array)) @ truth
            for frame in list(Video(small))[:: len(frames) // 12]
        ]
        print(
            f"{path.name}: {len(fused.faces)} track, fused {template(fused) @ truth:.3f},"
            f" median frame {np.median(singles):.3f}"
        )


def bursts(folder):
    paths, camera, rows = (
        sorted((DATA / "test/ffhq256").iterdir())[:40],
        condition("burst-44"),
        [],
    )
    for number, path in enumerate(paths):
        rng, truth = np.random.default_rng(number), read_face(path)
        frames = camera.shoot(truth, rng).frames
        mixed = list(frames)
        mixed[3::4] = camera.shoot(read_face(paths[number - 1]), rng).frames[:4]
        coded = [
            f.array for f in Video(encode(folder / "burst.mp4", [to_bytes(f) for f in frames], 28))
        ]
        cases = [frames[:1], frames, mixed, coded[:1], coded]
        rows.append(
            [
                template(RESTORER.restore(c, aligned=True, burst=True)) @ JUDGE.template(truth)
                for c in cases
            ]
        )
    names = ("first frame", "all 16", "four of someone else", "H.264, first frame", "H.264, all 16")
    print(
        "; ".join(
            f"{name} {mean:.3f}" for name, mean in zip(names, np.mean(rows, axis=0), strict=True)
        )
    )


if __name__ == "__main__":
    parts = {"captures": captures, "clips": clips, "bursts": bursts}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[3:] or parts:
            parts[part](Path(scratch))
