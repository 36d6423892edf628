"""The lensless camera: a mask in front of a bare sensor."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pydantic import JsonValue
from torch import Tensor

from lineament.cameras.convolution import Convolve
from lineament.cameras.sensor import Sensor
from lineament.errors import InputError, SettingsError
from lineament.files.captures import read_capture
from lineament.files.pictures import Source
from lineament.options import Boundary, Transfer, check_choice
from lineament.pixels import Size, size_of, to_linear


@dataclass(frozen=True, eq=False)
class LenslessCamera:
    """capture = sensor(psf ∗ light(scene) / gain).

    Attributes:
        psf: (1 or 3, H, W), at any scale, with the optical axis at pixel (H//2, W//2).
        boundary: Whether light that leaves the sensor is lost or wraps round.
        transfer: Whether the capture holds light or gamma-coded values.
        gain: Scene value per capture unit with the PSF at unit sum; None exposes automatically.
        sensor: Noise for simulation. Restoration estimates the noise from the capture.
    """

    psf: Tensor
    boundary: Boundary = "cropped"
    transfer: Transfer = "linear"
    gain: float | None = None
    sensor: Sensor = field(default_factory=Sensor)

    def __post_init__(self) -> None:
        check_choice("boundary", self.boundary, Boundary)
        check_choice("transfer", self.transfer, Transfer)
        if self.gain is not None and not 0 < self.gain < np.inf:
            raise SettingsError(f"gain must be positive, not {self.gain}")
        if not self.psf.isfinite().all():
            raise InputError("the PSF holds values that are not numbers")
        if not (self.psf.sum((-2, -1)) > 0).all():
            raise InputError("the PSF is empty: it holds no light")

    @property
    def size(self) -> Size:
        return size_of(self.psf)

    @cached_property
    def optics(self) -> Convolve:
        return Convolve(self.psf / self.psf.sum((-2, -1), True), self.boundary == "circular")

    @cached_property
    def _psf_hash(self) -> str:
        return hashlib.sha256(self.psf.numpy().tobytes()).hexdigest()

    def description(self) -> dict[str, JsonValue]:
        """All that shapes a result, for its record."""
        choices = {name: getattr(self, name) for name in ("boundary", "transfer", "gain")}
        return {"psf_sha256": self._psf_hash, **choices}

    def light(self, scene: Tensor) -> Tensor:
        """The values that the mask mixes, from an sRGB scene."""
        return to_linear(scene) if self.transfer == "linear" else scene

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        """What the sensor records of an sRGB scene of the PSF's size."""
        return self.sensor.read(self.optics.forward(self.light(scene)) / (self.gain or 1), rng)


def lensless_camera(
    psf: Source,
    *,
    boundary: Boundary = "cropped",
    transfer: Transfer = "linear",
    gain: float | None = None,
    sensor: Sensor | None = None,
) -> LenslessCamera:
    """A `LenslessCamera` from its PSF: a file, an array, a Pillow image or a tensor."""
    values = read_capture(psf)
    if (values == values[:1]).all():
        values = values[:1]
    return LenslessCamera(values, boundary, transfer, gain, sensor or Sensor())
