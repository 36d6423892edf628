"""Use a Lineament operator as DeepInverse's `LinearPhysics`. Lineament does not depend on it.

pip install deepinv && python examples/deepinverse.py
"""

import deepinv
import numpy as np
from scenes import crops, psnr

import lineament

SIZE = 64


def as_physics(operator):
    return deepinv.physics.LinearPhysics(
        A=lambda x, **_: operator(x),
        A_adjoint=lambda y, **_: operator.adjoint(y),
        tol=1e-7,  # A mask passes the mean so well that the usual tolerance is met at once.
    )


if __name__ == "__main__":
    camera = lineament.lensless_camera(lineament.random_mask(SIZE), boundary="circular")
    physics, scenes = as_physics(camera.optics), crops(2, SIZE, np.random.default_rng(0))
    capture = physics.A(scenes)
    solved = physics.prox_l2(0 * scenes, capture, gamma=1e5)
    print(f"the capture: {psnr(capture - scenes):.1f} dB")
    print(f"DeepInverse's least squares: {psnr(solved - scenes):.1f} dB")
