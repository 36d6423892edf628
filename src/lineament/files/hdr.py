"""HLG and PQ, as ITU-R BT.2100 defines them, to sRGB.

HDR's reference white (203 cd/m², BT.2408) is taken for sRGB's white. Light below the knee, which
includes well-exposed skin, is kept as it is; what is brighter is pressed into the room above it.
"""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from lineament.files.stored import Samples

PQ, HLG = 16, 18
"""Transfer characteristics, as ITU-T H.273 numbers them."""
_REFERENCE_WHITE, _HLG_PEAK, _PQ_PEAK = 203, 1000, 10_000
_KNEE = 0.7
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_FROM_BT2020 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_FROM_P3 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
_TO_BT709 = {1: np.eye(3), 12: _FROM_P3}
"""By H.273's number for the primaries. All others are taken for BT.2020."""


def tone_map(signal: Samples, white: int, transfer: int, primaries: int) -> NDArray[np.float32]:
    """sRGB from 0 to 1, of (H, W, 3) whole numbers that run to `white`."""
    light: Samples = _light_table(transfer, white).take(signal, mode="clip")
    if transfer == HLG:  # It codes the scene's light, to which the display adds a gamma of 1.2.
        light *= np.atleast_3d(cv2.transform(light, _LUMINANCE)) ** 0.2 * _HLG_PEAK
    matrix = _TO_BT709.get(primaries, _FROM_BT2020) / _REFERENCE_WHITE
    light = np.maximum(cv2.transform(light, matrix), 0)
    # One gain for all three bands keeps the hue.
    brightest = functools.reduce(np.maximum, np.moveaxis(light, 2, 0)).clip(min=_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest)[..., None]
    return np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)


@functools.cache
def _light_table(transfer: int, white: int) -> NDArray[np.float32]:
    """For each code: cd/m² for PQ, and the scene's light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, white + 1)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    root = signal ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return (_PQ_PEAK * ratio ** (1 / 0.1593017578125)).astype(np.float32)
