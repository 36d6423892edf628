"""Pictures for the examples, cut from the portrait that matplotlib provides."""

import numpy as np
import torch
from matplotlib import cbook
from PIL import Image, ImageOps

PORTRAIT = Image.open(cbook.get_sample_data("grace_hopper.jpg")).convert("L")


def crops(count, size, rng):
    """(count, 1, size, size), from 0 to 1: parts around the face, moved, scaled and mirrored."""
    pictures = []
    for _ in range(count):
        half, (x, y) = rng.uniform(110, 160), rng.uniform(-30, 30, 2) + np.array([260, 200])
        crop = PORTRAIT.resize((size, size), box=(x - half, y - half, x + half, y + half))
        pictures.append(ImageOps.mirror(crop) if rng.random() < 0.5 else crop)
    return torch.from_numpy(np.stack(pictures))[:, None] / 255


def psnr(error):
    return float(-10 * error.square().mean().log10())
