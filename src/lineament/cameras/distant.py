"""The ordinary camera, far from the face."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import SettingsError
from lineament.physics import Convolve, Decimate, Jpeg, Operator, Sensor
from lineament.physics.encoding import Step
from lineament.physics.smears import Smear
from lineament.pixels import Size, size_of, to_display, to_linear, warp


@dataclass(frozen=True)
class DistantCamera:
    """picture = jpeg(sensor(decimate(smear(scene)))).

    The smear acts on light. All the rest acts on sRGB values, as a camera's software does.

    Attributes:
        size: Height and width of the picture.
        blur: Standard deviation of the lens's blur, in picture pixels.
        sensor: Noise and depth.
        jpeg: Quality from 1 to 100; None for no compression.
        smear: `Motion` or `Defocus`.
        interlace: How far the scene has moved, right and down in picture pixels, when the odd rows
            are taken.
        before: Steps between the optics and the sensor, such as `Relight`.
        after: Steps between the sensor and JPEG, such as `Sharpen`.
        scene_size: For `optics`; by default the picture's. `capture` takes a scene of any size.
    """

    size: Size
    blur: float = 0.0
    sensor: Sensor = field(default_factory=lambda: Sensor(bits=8))
    jpeg: int | None = None
    _: KW_ONLY
    smear: Smear | None = None
    interlace: tuple[float, float] | None = None
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    scene_size: Size | None = None

    def __post_init__(self) -> None:
        if min(self.size) < 1:
            raise SettingsError(f"the size must be at least one pixel, not {self.size}")
        if not self.blur >= 0:
            raise SettingsError(f"blur must not be negative, not {self.blur}")
        _ = self.encoding  # It checks the quality.

    @cached_property
    def optics(self) -> Operator:
        """Smear, blur and decimation as one linear map, without the sRGB curve between them."""
        scene_size = self.scene_size or self.size
        decimate = Decimate(scene_size, self.size, self.blur)
        if self.smear is None:
            return decimate
        return decimate @ Convolve(self.smear.kernel(scene_size[1] / self.size[1]), scene_size)

    @property
    def encoding(self) -> tuple[Step, ...]:
        return self.after if self.jpeg is None else (*self.after, Jpeg(self.jpeg))

    def light(self, scene: Tensor) -> Tensor:
        return to_linear(scene) if self.smear else scene

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        size = size_of(scene)
        scale, decimate = size[1] / self.size[1], Decimate(size, self.size, self.blur)
        if self.smear:
            kernel = self.smear.kernel(scale)
            wider = F.pad(to_linear(scene), (kernel.shape[-1] // 2,) * 4, "replicate")
            scene = to_display(Convolve(kernel, size, size_of(wider))(wider))
        picture = decimate(scene)
        if self.interlace:
            right, down = self.interlace
            later = warp(scene, np.array([[1, 0, -right * scale], [0, 1, -down * scale]]), size)
            picture = decimate(later).where(torch.arange(self.size[0])[:, None] % 2 == 1, picture)
        for step in self.before:
            picture = step(picture)
        picture = self.sensor.read(picture, rng)
        for step in self.encoding:
            picture = step(picture)
        return picture
