"""The lensless camera that a command's options describe."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lineament.errors import SettingsError
from lineament.options import Bayer, Boundary, Curve, Transfer

if TYPE_CHECKING:
    from lineament import LenslessCamera

_IN_FILE = {
    **{name: f"sensor.{name}" for name in ("bayer", "black_level", "curve", "corner_gain", "flat")},
    "raw_format": "sensor.format",
    "refocus": "psf.refocus",
    "psf_scale": "psf.scale",
    "psf_plane": "psf.plane",
    "trust_psf": "psf.trusted",
    "room": "scene.room",
}
"""The camera file's field for each option, where it has another name."""


@dataclass(frozen=True)
class CameraOptions:
    """What is None was not given. What was given overrides the camera file."""

    psf: Path | None
    camera: Path | None
    boundary: Boundary | None = None
    transfer: Transfer | None = None
    gain: float | None = None
    bayer: Bayer | None = None
    refocus: bool | None = None
    black_level: float | None = None
    curve: Curve | None = None
    corner_gain: float | None = None
    flat: Path | None = None
    raw_format: str | None = None
    raw_width: int | None = None
    psf_scale: float | None = None
    psf_plane: int | None = None
    room: bool | None = None
    trust_psf: bool | None = None

    def __post_init__(self) -> None:
        if self.psf and self.camera:
            raise SettingsError("give --psf or --camera, not both")
        if self.camera and (self.bayer or self.raw_width):
            raise SettingsError(
                "with --camera, the Bayer pattern and the frame's size belong in the camera file"
            )
        for name in () if self.given else self._stated:
            raise SettingsError(f"--{name.replace('_', '-')} needs --psf or --camera")

    @property
    def given(self) -> bool:
        return bool(self.psf or self.camera)

    @property
    def _stated(self) -> dict[str, Any]:
        options = asdict(self) | {"psf": None, "camera": None}
        return {name: value for name, value in options.items() if value is not None}

    def load(self) -> "LenslessCamera | None":
        from lineament.cameras.loading import lensless_camera, load_camera

        if not self.camera:
            return lensless_camera(self.psf, **self._stated) if self.psf else None
        stated = self._stated | ({"flat": str(self.flat.resolve())} if self.flat else {})
        stated = {"refocus": False, **stated} if self.psf_scale else stated
        return load_camera(self.camera, {_IN_FILE.get(k, k): v for k, v in stated.items()})

    def own_files(self) -> list[Path]:
        """These may lie among the captures, and are none."""
        from lineament.cameras.loading import named_files

        named = named_files(self.camera) if self.camera else []
        return [*named, *filter(None, (self.psf, self.flat))]
