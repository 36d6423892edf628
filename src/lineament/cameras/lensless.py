"""Lensless cameras: a mask in front of a bare sensor."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.setup import Setup
from lineament.errors import InputError, SettingsError
from lineament.options import Boundary, Transfer, check_choice
from lineament.physics import Convolve, Operator, Sensor, Separable
from lineament.pixels import Size, size_of, to_linear

MAX_PSF_PIXELS = 64_000_000
_MOST_ROWS = 4096
_NARROWEST_SPREAD = 50
"""A PSF that covers fewer pixels than this is a lens's, and shows the scene's own sharp points."""


@dataclass(frozen=True, eq=False)
class LenslessCamera:
    """capture = sensor(psf ∗ (shading · light(scene)) / gain).

    Attributes:
        psf: (1 or 3, H, W), at any scale, with the optical axis at pixel (H//2, W//2); or, for a
            camera that no one PSF describes, its two calibration matrices.
        boundary: Whether light that leaves the sensor is lost or wraps round.
        transfer: Whether the mask mixes light or, as in the paper's simulation, sRGB values.
        gain: Scene value per capture unit with the PSF at unit sum; None exposes automatically.
        sensor: Noise for simulation. Restoration estimates the noise from the capture.
        setup: What a camera file adds.
        sensor_size: Of the upright capture, in the PSF's pixels; None if it is the PSF's size.
    """

    psf: Tensor | Separable
    boundary: Boundary = "cropped"
    transfer: Transfer = "linear"
    gain: float | None = None
    sensor: Sensor = field(default_factory=Sensor)
    setup: Setup = field(default_factory=Setup)
    sensor_size: Size | None = None

    def __post_init__(self) -> None:
        check_choice("boundary", self.boundary, Boundary)
        check_choice("transfer", self.transfer, Transfer)
        if self.gain is not None and not 0 < self.gain < math.inf:
            raise SettingsError(f"gain must be positive, not {self.gain}")
        if isinstance(self.psf, Tensor) and math.prod(size_of(self.psf)) > MAX_PSF_PIXELS:
            raise InputError(f"the PSF is past the limit of {MAX_PSF_PIXELS // 10**6} megapixels")
        if isinstance(self.psf, Separable) and max(*self.size, *self.scene_size) > _MOST_ROWS:
            raise InputError(f"a matrix is past the limit of {_MOST_ROWS} rows or columns")
        if isinstance(self.psf, Tensor) and not self.psf.isfinite().all():
            raise InputError("the PSF holds values that are not numbers")
        if isinstance(self.psf, Tensor) and not (self.psf.sum((-2, -1)) > 0).all():
            raise InputError("the PSF is empty: it holds no light")

    @property
    def size(self) -> Size:
        """Of a capture."""
        return self.optics.size

    @property
    def scene_size(self) -> Size:
        return self.optics.scene_size

    @cached_property
    def optics(self) -> Operator:
        """From the scene's light to the sensor's, with the PSF at unit sum."""
        if isinstance(self.psf, Separable):
            return self.psf
        circular = self.boundary == "circular"
        return Convolve(self.psf, self.sensor_size, circular=circular, normalise=True)

    @property
    def convolution(self) -> Convolve:
        """The optics, for what needs a PSF."""
        if not isinstance(self.optics, Convolve):
            raise SettingsError("this needs a camera with a PSF, not a separable one")
        return self.optics

    def frozen(self) -> "LenslessCamera":
        """As restoring needs it: as it is now, on the CPU, in float32 and without gradients."""
        held = self.optics.state_dict(keep_vars=True).values()
        if all(x.is_cpu and x.dtype == torch.float32 and not x.requires_grad for x in held):
            return self
        plain = [x.detach().to("cpu", torch.float32, copy=True) for x in held]
        return replace(self, psf=Separable(*plain) if plain[1:] else plain[0])

    @cached_property
    def spreads_widely(self) -> bool:
        if isinstance(self.psf, Separable):
            return True
        return bool(self.convolution.psf.mean(0).square().sum() < 1 / _NARROWEST_SPREAD)

    def light(self, scene: Tensor) -> Tensor:
        return to_linear(scene) if self.transfer == "linear" else scene

    @property
    def room_size(self) -> Size | None:
        """Of all that a cropped sensor sees; None if no light reaches it from beyond its field."""
        is_closed = self.boundary == "circular" or self.setup.field or self.setup.room is False
        if is_closed or isinstance(self.psf, Separable):
            return None
        (height, width), (down, across) = self.size, self.convolution.reach
        return height + 2 * down, width + 2 * across

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        """The raw frame for an sRGB scene of `scene_size`, or of `room_size`."""
        optics, shading = self.optics, self.setup.shading_at(self.scene_size).to(scene)
        if size_of(scene) != self.scene_size and size_of(scene) == self.room_size:
            optics = Convolve(self.convolution.psf, self.size, size_of(scene))
            down, across = optics.corner
            margins = across, across, down, down
            shading = F.pad(shading.expand(1, *self.size), margins, "replicate")
        read = self.sensor.read(optics(self.light(scene) * shading) / (self.gain or 1), rng)
        return self.setup.readout.record(read)
