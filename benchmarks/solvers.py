"""ADMM, FISTA and the lasso on one thread, beside their peers in the same run.

python benchmarks/solvers.py DATA PEER_PYTHON
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from peers import best_of
from PIL import Image
from timing import peer
from torch.nn import functional as F

import lineament
from lineament.cameras.masks import contour_mask
from lineament.files.captures import read_frame
from lineament.files.pictures import read_face
from lineament.pixels import from_array, resize, to_array, to_grey, to_linear
from lineament.problems.capture import SolvedCapture
from lineament.sparse.dictionary import paired_vectors
from lineament.sparse.lasso import lasso, lasso_cost


def lensless(path, python, folder, width, electrons, lit):
    face = Image.open(path).convert("RGB")
    scene = np.pad(face.resize((200, 200)), ((50, 50), (100, 100), (0, 0)))
    scene = np.array(face.resize((400, 300))) if lit else scene
    psf = F.pad(contour_mask(width, 14), (200 - width // 2,) * 2 + (150 - width // 2,) * 2)
    camera = lineament.LenslessCamera(psf, gain=1, sensor=lineament.Sensor(electrons))
    capture = lineament.simulate(scene, camera)
    np.save(folder / "capture.npy", capture)
    np.save(folder / "psf.npy", to_array(psf.expand(3, -1, -1)))
    theirs, truth = peer(python, "lensless", folder), to_array(to_linear(from_array(scene)))

    def psnr(light):
        """In linear light, at the best gain, since the peer's scale is arbitrary."""
        light = light * (light * truth).sum() / (light * light).sum()
        return -10 * np.log10(np.mean((light - truth) ** 2))

    for name, seconds in theirs.items():

        def run(name=name):
            return SolvedCapture.of(read_frame(capture), camera, name, 100)

        solved, ours = run(), best_of(2, run)
        quality = psnr(to_array(solved.solution.field_of(solved.light.values)))
        their_quality = psnr(np.load(folder / f"{name}.npy").squeeze())
        print(
            f"| {name.upper()} | {width} | {electrons:,} | {'Full' if lit else 'Dark ground'}"
            f" | {ours:.2f} s, {quality:.1f} dB"
            f" | {seconds:.2f} s, {their_quality:.1f} dB | {seconds / ours:.1f} |"
        )


def sparse(paths, python, folder):
    dictionary = lineament.Restorer().networks.dictionary
    faces = [to_grey(read_face(path)) for path in paths]
    pairs = [paired_vectors(face, resize(face, (44, 44)), dictionary.side) for face in faces]
    signals, atoms = (
        x.chunk(2, 1)[0].contiguous() for x in (torch.cat(pairs)[:4000], dictionary.atoms)
    )
    np.savez(folder / "lasso.npz", signals=signals, atoms=atoms, weight=dictionary.weight)
    seconds = peer(python, "spams", folder)

    def run():
        return lasso(signals, atoms, dictionary.weight)

    codes = run(), torch.from_numpy(np.load(folder / "codes.npy"))
    cost, their_cost = (lasso_cost(signals, atoms, x, dictionary.weight) for x in codes)
    ours = best_of(3, run)
    print(
        f"| Lasso, {len(signals):,} patches | {ours:.2f} s, cost {cost / their_cost - 1:+.3%}"
        f" | {seconds:.2f} s | {seconds / ours:.1f} |"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    chosen = sorted(Path(sys.argv[1], "test/ffhq256").iterdir())[:10]
    with tempfile.TemporaryDirectory() as scratch:
        sparse(chosen, sys.argv[2], Path(scratch))
        for case in ((150, 20_000, False), (300, 20_000, False), (300, 1_000_000, True)):
            lensless(chosen[0], sys.argv[2], Path(scratch), *case)
