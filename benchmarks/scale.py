"""Time and memory for many inputs, and for many faces in one large photo.

python benchmarks/scale.py FACES
"""

import sys
import tempfile
from pathlib import Path

import torch
from peers import best_of
from PIL import Image
from timing import command

import lineament
from lineament.faces.alignment import Square
from lineament.pipeline.scene import Scene
from lineament.problems.photograph import Photograph


def many_inputs(paths, folder):
    for count in (200, 2000):
        (inputs := folder / str(count)).mkdir()
        for path in paths[:count]:
            Image.open(path).resize((32, 32), Image.BICUBIC).save(inputs / f"{path.stem}.png")
        seconds, memory = command("restore", inputs, "--aligned", "-o", folder / f"out{count}")
        print(f"{count} inputs: {seconds:.1f} s, {memory:.0f} MB", flush=True)


def many_faces(paths, folder):
    photo = Image.new("RGB", (6000, 4000), "grey")
    for number, path in enumerate(paths[:100]):
        place = 200 + 580 * (number % 10), 140 + 380 * (number // 10)
        photo.paste(Image.open(path).resize((120, 120), Image.BICUBIC), place)
    photo.save(folder / "photo.jpg", quality=92)
    seconds, memory = command("restore", folder / "photo.jpg", "-o", folder / "photo")
    found = len(lineament.read_record(folder / "photo/photo.json").faces)
    print(f"24 megapixels, {found} faces: {seconds:.1f} s, {memory:.0f} MB")


def putting_back():
    face = torch.rand(3, 1024, 1024)
    for size in ((400, 600), (4000, 6000)):
        scene = Scene(Photograph.of(torch.zeros(3, *size)), None, 1)
        seconds = best_of(5, lambda scene=scene: scene.put(face, Square(200 + 200j, 120)))
        print(f"Putting a face back into {size[1]}×{size[0]}: {1000 * seconds:.1f} ms")


if __name__ == "__main__":
    faces = sorted(Path(sys.argv[1]).iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        many_faces(faces, Path(scratch))
        many_inputs(faces, Path(scratch))
    putting_back()
