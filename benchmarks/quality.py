"""That the default method does no harm at any size or light, and helps on unaligned faces.

python benchmarks/quality.py SHARP_FACES LONDON JUDGE
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import lineament
from lineament.app.cli import run
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.measures import psnr
from lineament.networks.recogniser import Recogniser
from lineament.pixels import from_array

SIDES = 16, 24, 64, 96, 128, 256, 512, 1024
ELECTRONS = 4e4, 1.3e5, 4e7, 4e8, None


def no_harm(faces, judge):
    anchored = lineament.Restorer()
    linear = lineament.Restorer(lineament.Settings(method="linear"), anchored.networks)
    mask = lineament.random_mask(256)
    cases = {f"{side} pixels": (side, None) for side in SIDES}
    for electrons in ELECTRONS:
        sensor = lineament.Sensor(electrons)
        camera = lineament.lensless_camera(mask, boundary="circular", gain=1, sensor=sensor)
        cases[f"{electrons:,.0f} electrons" if electrons else "No noise"] = 256, camera
    print("| Input | `linear` | `anchored` | Lowest PSNR at its own size | Measured IPD |")
    for title, (side, camera) in cases.items():
        figures = []
        for number, face in enumerate(faces):
            small = face.resize((side, side), Image.BICUBIC)
            given = lineament.simulate(small, camera, seed=number) if camera else small
            truth = judge.template(at_size(from_array(np.asarray(face)), 256))
            results = [r.restore(given, camera, aligned=True).faces for r in (linear, anchored)]
            if all(results):
                pictures = [from_array(found[0].array) for found in results]
                cosines = [judge.template(at_size(x, 256)) @ truth for x in pictures]
                kept = psnr(at_size(pictures[1], side), from_array(np.asarray(small)))
                figures.append((*cosines, kept, results[1][0].measured_ipd))
        before, after, _, ipd = np.mean(figures, 0)
        lowest = f"{np.min(figures, 0)[2]:.1f}" if side > 256 else ""
        missed = f" ({len(faces) - len(figures)} not found)" * (len(figures) < len(faces))
        print(
            f"| {title}{missed} | {before:.3f} | {after:.3f} | {lowest} | {ipd:.1f} |", flush=True
        )


def unaligned(london, judge, folder):
    """Faces moved, turned and scaled in larger pictures, about 8 pixels between the eyes."""
    rng = np.random.default_rng(0)
    for path in sorted((london / "smiling").iterdir()):
        face = np.asarray(Image.open(path).resize((256, 256), Image.BICUBIC))
        photo = Image.fromarray(np.pad(face, ((128, 128), (128, 128), (0, 0)), "edge"))
        shift = tuple(rng.uniform(-50, 50, 2))
        photo = photo.rotate(rng.uniform(-20, 20), Image.BICUBIC, translate=shift, fillcolor="grey")
        side = round(64 * rng.uniform(0.85, 1.15))
        photo.resize((side, side), Image.BICUBIC).save(folder / f"{path.stem}.png")
    options = (
        "--gallery",
        london / "neutral",
        "--recogniser",
        judge,
        "--methods",
        "baseline,anchored",
    )
    run(["evaluate", str(folder), "--real", *map(str, options)])


if __name__ == "__main__":
    sharp = [Image.open(path).convert("RGB") for path in sorted(Path(sys.argv[1]).iterdir())]
    no_harm(sharp, Recogniser(Path(sys.argv[3])))
    with tempfile.TemporaryDirectory() as scratch:
        unaligned(Path(sys.argv[2]), sys.argv[3], Path(scratch))
