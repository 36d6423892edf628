"""What a camera recorded of one face."""

from dataclasses import dataclass

from torch import Tensor

from lineament.cameras.camera import Camera
from lineament.faces.alignment import Square


@dataclass(frozen=True, eq=False)
class Observation:
    """T frames. A photo is one; a burst or a track has more, and the first gives the pose.

    Attributes:
        frames: (T, C, h, w), in the values that the camera's optics give, at the first's exposure.
        valid: (T, 1 or C, h, w): how far each pixel counts. It is 0 for one that is saturated or
            missing, and small where a frame shows what the first does not.
        camera: As it was stated or estimated. Its optics take a scene to a frame.
        squares: Where the face is in each frame's scene.
        scenes: Each frame's own linear solution, in sRGB, at any size.
        numbers: Each frame's place in the input, from 0.
        corners: Where each frame's first pixel lies in the input, as x + iy, with no zoom.
        shading: (1, H, W): the share of each part of the scene's light that reaches the optics.
    """

    frames: Tensor
    valid: Tensor
    camera: Camera
    squares: list[Square]
    scenes: list[Tensor]
    numbers: list[int]
    corners: list[complex]
    shading: Tensor | None = None
