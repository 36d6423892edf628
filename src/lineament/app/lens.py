"""The lensless camera that a command's options describe."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lineament.errors import SettingsError
from lineament.options import Bayer, Boundary, Transfer

if TYPE_CHECKING:
    from lineament import LenslessCamera


@dataclass(frozen=True)
class CameraOptions:
    """What is None was not given. What was given overrides the camera file."""

    psf: Path | None
    camera: Path | None
    boundary: Boundary | None = None
    transfer: Transfer | None = None
    gain: float | None = None
    bayer: Bayer | None = None
    refocus: bool = False

    def __post_init__(self) -> None:
        if self.psf and self.camera:
            raise SettingsError("give --psf or --camera, not both")
        if self.camera and self.bayer:
            raise SettingsError("with --camera, the Bayer pattern belongs in the camera file")
        for name in ("boundary", "transfer", "gain", "bayer", "refocus"):
            if not self.given and getattr(self, name) not in (None, False):
                raise SettingsError(f"--{name} needs --psf or --camera")

    @property
    def given(self) -> bool:
        return bool(self.psf or self.camera)

    def load(self) -> "LenslessCamera | None":
        from lineament import lensless_camera, load_camera

        if not (path := self.psf or self.camera):
            return None
        camera = lensless_camera(path, bayer=self.bayer) if self.psf else load_camera(path)
        changes = {name: getattr(self, name) for name in ("boundary", "transfer", "gain")}
        setup = replace(camera.setup, refocus=True) if self.refocus else camera.setup
        return replace(camera, setup=setup, **{k: v for k, v in changes.items() if v is not None})

    def own_files(self) -> list[Path]:
        """These may lie among the captures, and are none."""
        from lineament.cameras.loading import named_files

        return named_files(self.camera) if self.camera else [self.psf] if self.psf else []
