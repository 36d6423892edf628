"""Measures for the tests, in Pillow and NumPy, so that they share no code with the product."""

import numpy as np
import torch
from PIL import Image

ASTRONAUT_EYES = np.array([(203.5, 101.0), (247.0, 103.5)])


def framed_face(astronaut):
    turned = Image.fromarray(astronaut).rotate(3.3, Image.BICUBIC, center=(225, 107))
    return turned.resize((256, 256), Image.BICUBIC, box=(140, 22, 310, 192))


def shrink(picture, side):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    return image.resize((side, side), Image.BICUBIC)


def psnr(a, b):
    """Of two 8-bit pictures, at the second one's size."""
    b = np.asarray(b, float)
    a = np.asarray(shrink(a, len(b)) if len(np.asarray(a)) != len(b) else a, float)
    return 10 * np.log10(255**2 / max(np.mean((a - b) ** 2), 1e-6))


def tensor(picture):
    return torch.from_numpy(np.atleast_3d(np.asarray(picture) / np.float32(255))).permute(2, 0, 1)


def identity(judge, a, b):
    first, second = (judge.template(tensor(shrink(x, 256))) for x in (a, b))
    return float(first @ second)


def is_grey(array):
    return (array[..., :3] == array[..., :1]).all()


def likeness(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]
