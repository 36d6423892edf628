"""Learn a half-open mask by gradient descent, through the camera, its noise and a solver.

python examples/learn_mask.py [mask.png]
"""

import sys

import numpy as np
import torch
from PIL import Image
from scenes import crops, psnr

import lineament
from lineament.solvers import tikhonov

SIZE, ELECTRONS = 256, 40_000
frequency = torch.hypot(torch.fft.fftfreq(SIZE)[:, None], torch.fft.rfftfreq(SIZE))
RIDGE = 8000 / ELECTRONS * frequency**3 + 1e-9  # The noise's power over a face's.


def error(mask, scenes, rng):
    camera = lineament.lensless_camera(
        mask, boundary="circular", sensor=lineament.Sensor(ELECTRONS)
    )
    solved = tikhonov(camera.optics, camera.capture(scenes, rng), RIDGE)
    return solved - camera.light(scenes)


def half_open(scores):
    """The better half of the cells is open. Gradients pass as if the choice were soft."""
    hard = torch.zeros(SIZE * SIZE).index_fill(0, scores.flatten().topk(SIZE**2 // 2).indices, 1)
    return hard.view(SIZE, SIZE) + scores - scores.detach()


def learn(steps=200):
    rng = np.random.default_rng(0)
    scores = torch.randn(SIZE, SIZE, generator=torch.Generator().manual_seed(0)).requires_grad_()
    adam = torch.optim.Adam([scores], 0.2, eps=1e-16)
    for _ in range(steps):
        adam.zero_grad()
        # The error of the slopes, since edges tell one face from another.
        wrong = error(half_open(scores), crops(2, SIZE, rng), rng)
        (wrong.diff(dim=-1).square().mean() + wrong.diff(dim=-2).square().mean()).backward()
        adam.step()
    return half_open(scores).detach().round()


if __name__ == "__main__":
    learned, rng = learn(), np.random.default_rng(1)
    scenes = crops(8, SIZE, rng)
    for name, mask in {"random": lineament.random_mask(SIZE)[0], "learned": learned}.items():
        print(f"{name}: {mask.mean():.0%} open, {psnr(error(mask, scenes, rng)):.1f} dB")
    Image.fromarray(learned.numpy() > 0).save(sys.argv[1] if sys.argv[1:] else "mask.png")
