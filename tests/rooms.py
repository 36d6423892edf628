"""A small cropped camera in a room, simulated by SciPy."""

import numpy as np
from helpers import shrink
from scipy import signal

from lineament.cameras.masks import contour_mask

PSF = np.pad(contour_mask(90, 8)[0], ((15, 15), (35, 35)))


def shoot(face, wall=0.0, psf=PSF):
    """By SciPy: the light on a 160×120 sensor, from a scene of 320×240."""
    scene = np.full((240, 320, 3), wall, float)
    scene[20:70, 30:120] *= 2
    scene[80:160, 120:200] = (np.asarray(shrink(face, 80)) / 255) ** 2.2
    light = signal.fftconvolve(scene, psf[..., None], axes=(0, 1))[120:240, 160:320].clip(0)
    return np.random.default_rng(0).poisson(3e5 * light / light.max()) / 3e5


def counts(light, white=4095):
    return (0.8 * white * light / light.max()).round().astype(np.uint16)
