"""Files to try the page with, made from a portrait that matplotlib provides."""

import io
from functools import cache

import numpy as np
from PIL import Image

from lineament.app.api import simulate
from lineament.cameras.distant import DistantCamera
from lineament.cameras.loading import lensless_camera
from lineament.cameras.masks import radial_mask
from lineament.evaluation.demonstration import sample_portrait
from lineament.files.arrays import encode_npy
from lineament.physics import Sensor


@cache
def examples() -> dict[str, bytes]:
    portrait = sample_portrait()
    distant = io.BytesIO()
    Image.fromarray(simulate(portrait, DistantCamera((84, 72)))).save(distant, "PNG")
    psf = np.pad(radial_mask(128, 110)[0].numpy(), 96)
    scene = np.pad(
        np.asarray(Image.open(portrait).resize((204, 240))), ((40, 40), (58, 58), (0, 0))
    )
    capture = simulate(scene, lensless_camera(psf, sensor=Sensor(2e5)))
    return {
        "portrait.jpg": portrait.read_bytes(),
        "distant.png": distant.getvalue(),
        "capture.npy": encode_npy(capture),
        "psf.npy": encode_npy(psf),
    }
