"""Fitting a mask's camera to one capture: its PSF's depth and scale, and its encoding."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.psfs import continued
from lineament.physics.convolution import rescale
from lineament.solvers.binning import Binned, choose_binning
from lineament.solvers.encoding import OVERFILL, Encoding, find_encoding
from lineament.solvers.psf_check import Fingerprint


@dataclass(frozen=True)
class Findings:
    """What the capture told of its camera."""

    psf_plane: int | None = None
    psf_scale: float = 1.0
    encoding: Encoding = field(default_factory=Encoding)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A capture as light, with the camera that it is solved through."""

    light: Tensor
    camera: LenslessCamera

    @cached_property
    def unit(self) -> float:
        """The mean light. With that divided out, the solvers meet the same range every time."""
        return float(self.light.abs().nanmean()) or 1.0

    @cached_property
    def capture(self) -> Tensor:
        return self.light / self.unit

    @cached_property
    def binned(self) -> Binned:
        return choose_binning(self.capture, self.camera.convolution, self.camera.setup.binning)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.binned)

    def through(self, psf: Tensor) -> "Fitted":
        psf = psf.mean(0, keepdim=True) if len(psf) > len(self.light) else psf
        return Fitted(self.light, replace(self.camera, psf=psf, sensor_size=self.camera.size))

    def scale(self) -> float:
        refocus = self.camera.setup.refocus
        if refocus is None and self.camera.boundary == "cropped":
            hints = self.fingerprint.hints_at_other_scale()
            return self.fingerprint.best_scale(surely=True) if hints else 1.0
        return self.fingerprint.best_scale(surely=False) if refocus else 1.0


def identify(capture: Tensor, camera: LenslessCamera, counts: float) -> tuple[Fitted, Findings]:
    """`counts` is what a value of 1 stood for in the capture's file.

    The fingerprint outlasts any encoding, so depth and scale come first.
    """
    assert isinstance(camera.psf, Tensor)
    fitted, plane, encoding = Fitted(capture, camera), None, Encoding()
    if len(capture) < len(camera.convolution.psf):
        fitted = fitted.through(camera.psf)
    if (planes := camera.setup.planes) is not None:
        plane = fitted.fingerprint.best_plane(planes)
        fitted = fitted.through(planes[plane])
    scale, stored = fitted.scale(), fitted.camera
    is_usual = (camera.boundary, camera.transfer, camera.gain) == ("cropped", "linear", None)
    if is_usual and camera.spreads_widely:
        encoding = find_encoding(capture, stored, scale, counts)
    assert isinstance(stored.psf, Tensor)
    psf = stored.psf if stored.psf.dim() == 3 else stored.psf[None]
    if encoding != Encoding():
        psf = encoding.psf(psf)
        fitted = Fitted(encoding.capture(capture), stored).through(psf)
        scale = fitted.scale() if encoding.srgb or encoding.black_level else scale
    if scale != 1 or encoding.overfills:
        psf = rescale(psf, scale).clamp_min(psf.min().clamp_max(0))  # Sharp lines undershoot.
        fitted = fitted.through(
            continued(psf, camera.size, OVERFILL) if encoding.overfills else psf
        )
    return fitted, Findings(plane, scale, encoding)
