"""The choices that hold for every input of a run."""

import math
from dataclasses import dataclass
from pathlib import Path

from lineament.errors import SettingsError
from lineament.methods.registry import find_method
from lineament.networks.texture import Source
from lineament.options import Finder, LightFormat, Scaling, Solver, check_choice
from lineament.physics.smears import Smear

MAX_SCALE = 16
MAX_VARIANTS = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to restore.

    Attributes:
        method: `anchored`; `template`, the coded aperture paper; `uhsr`, sparse coding; `linear`
            for the measurement alone; or one that was registered.
        detail: How much synthesis, from 0 to 1. At 0 no generator is needed.
        finder: `builtin` needs no download; `auto` uses YuNet on large ordinary scenes only.
        smear: A `Motion`, `Defocus` or `Kernel` to undo in every photo; None finds it in each face.
        as_is: Undo no smear, interlacing, zoom, half width or darkness in photos.
        insist: Restore what a box holds even where no face is seen in it.
        start: Of a video, take only what comes from so many seconds on.
        end: And up to so many.
        at: In a video, restore those in view at so many seconds, in that frame's pose. Boxes are
            in that frame.
        solver: For lensless captures; None is the camera file's, or else chosen for each.
        iterations: Exactly this many steps of an iterative solution; None runs until converged.
        scale: How many times the scene is enlarged; None is up to 4, within 4096 pixels.
        video: Saving a video's result also writes the restored video.
        plot: Saving an `admm` or `fista` result also plots its convergence.
        light: Saving a lensless result also writes its scene in linear floating point.
        stages: Each face also comes with the method's earlier stages.
        map: Each face also comes with a map of what was measured, inferred and synthesised.
        variants: Each face also comes with so many others that fit the capture as well.
        weights: A folder from `lineament train`; what it lacks comes from the package.
        generator: MobileStyleGAN's file, in place of the download; for `template`, also one of
            NVIDIA's StyleGAN2 or StyleGAN3 pickles.
        texture: Another face restorer, to draw `anchored`'s texture: an ONNX file, or a function
            from a (1, 3, 512, 512) RGB tensor to another, both from −1 to 1.
        recogniser: For `template`: an ArcFace ONNX file, in place of SFace.
        scaling: Its input's range: `signed` is −1 to 1, `unit` 0 to 1, and `bytes` 0 to 255;
            `signed-bgr` is for AdaFace.
        device: `auto`, `cpu`, `cuda`, `cuda:1`, `mps`, …
        seed: Chooses the variants.
    """

    method: str = "anchored"
    detail: float = 1.0
    finder: Finder = "auto"
    smear: Smear | None = None
    as_is: bool = False
    insist: bool = False
    start: float | None = None
    end: float | None = None
    at: float | None = None
    solver: Solver | None = None
    iterations: int | None = None
    scale: int | None = None
    video: bool = False
    plot: bool = False
    light: LightFormat | None = None
    stages: bool = False
    map: bool = False
    variants: int = 0
    weights: str | Path | None = None
    generator: str | Path | None = None
    texture: Source | None = None
    recogniser: str | Path | None = None
    scaling: Scaling = "auto"
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        find_method(self.method)
        check_choice("finder", self.finder, Finder)
        check_choice("solver", self.solver or "wiener", Solver)
        check_choice("light", self.light or "tiff", LightFormat)
        check_choice("scaling", self.scaling, Scaling)
        if not isinstance(self.smear, Smear | None) or (self.smear and self.as_is):
            raise SettingsError("a smear is a Motion, Defocus or Kernel, and excludes as_is")
        times = [time for time in (0, self.start, self.at, self.end) if time is not None]
        if not all(map(math.isfinite, times)) or times != sorted(times):
            raise SettingsError("start, at and end are seconds from 0 on, in that order")
        if self.variants not in range(MAX_VARIANTS + 1):
            raise SettingsError(f"variants must be from 0 to {MAX_VARIANTS}, not {self.variants}")
        if self.variants and self.method != "anchored":
            raise SettingsError("only the method anchored has variants")
        if self.texture is not None and self.method != "anchored":
            raise SettingsError("only the method anchored takes a texture")
        if not 0 <= self.detail <= 1:
            raise SettingsError(f"detail must be from 0 to 1, not {self.detail}")
        if self.iterations is not None and self.iterations < 1:
            raise SettingsError(f"iterations must be at least 1, not {self.iterations}")
        if self.scale is not None and self.scale not in range(1, MAX_SCALE + 1):
            raise SettingsError(
                f"scale must be a whole number from 1 to {MAX_SCALE}, not {self.scale}"
            )
