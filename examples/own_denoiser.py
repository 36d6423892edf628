"""Bring your own denoiser: plug and play through a vignetted lensless camera.

python examples/own_denoiser.py
"""

import cv2
import numpy as np
import torch
from scenes import crops, psnr

import lineament
from lineament.physics import Convolve, Sensor, Shade
from lineament.solvers import plug_and_play, tikhonov

SIZE = 96
axis = torch.linspace(-1, 1, SIZE)
vignetting = Shade(torch.exp(-0.3 * (axis**2 + axis[:, None] ** 2)))
OPTICS = Convolve(lineament.random_mask(21), (SIZE, SIZE), normalise=True) @ vignetting


def denoise(scenes):
    """Any function from (B, C, H, W) to the same will do: a network, BM3D, or this."""
    planes = [cv2.bilateralFilter(plane.numpy(), 5, 0.12, 1) for plane in scenes.flatten(0, 1)]
    return torch.from_numpy(np.stack(planes)).view_as(scenes)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    scenes = crops(2, SIZE, rng)
    capture = Sensor(electrons=40_000).read(OPTICS(scenes), rng)
    best = max(psnr(tikhonov(OPTICS, capture, w) - scenes) for w in np.geomspace(1e-5, 1e-2, 10))
    print(f"Tikhonov at its best: {best:.1f} dB")
    print(f"plug and play: {psnr(plug_and_play(OPTICS, capture, denoise, 1e-3) - scenes):.1f} dB")
