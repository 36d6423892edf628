"""One input to its faces, scene and record."""

import hashlib
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.devices import choose_device
from lineament.errors import InputError, SettingsError
from lineament.faces.alignment import transform
from lineament.faces.finder import FaceFinder
from lineament.faces.landmarks import Detection
from lineament.faces.placing import project
from lineament.files.captures import read_capture
from lineament.files.pictures import Source, read_picture, reading
from lineament.methods.anchored import anchored
from lineament.methods.face import RELIABLE_IPD, MeasuredFace, RestoredFace
from lineament.methods.linear import linear
from lineament.networks.downloads import file_hash
from lineament.networks.store import Networks
from lineament.options import Box, Finder, Level, Method, check_box
from lineament.pipeline.record import RECORD_VERSION, FaceRecord, InputRecord, Record, SceneRecord
from lineament.pipeline.result import Face, Output, Result
from lineament.pipeline.scene import Scene, as_rgb
from lineament.pipeline.settings import Settings
from lineament.pixels import size_of, to_bytes
from lineament.solvers.lensless import solve
from lineament.solvers.measurement import Measurement, Photograph

SOFTWARE = f"lineament {version('lineament')}"
_METHODS: dict[Method, Callable[[MeasuredFace, Networks, float], RestoredFace]] = {
    "anchored": anchored,
    "linear": linear,
}
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


class Restorer:
    """Keeps the models loaded, for many pictures.

    Args:
        settings: How to restore; the defaults need no tuning.
        networks: Models to share with another restorer.
    """

    def __init__(self, settings: Settings | None = None, networks: Networks | None = None) -> None:
        self.settings = settings = settings or Settings()
        folder, generator = (Path(p) if p else None for p in (settings.weights, settings.generator))
        self.networks = networks or Networks(choose_device(settings.device), folder, generator)
        self._finder = FaceFinder(self.networks, settings.finder)

    @torch.no_grad()
    def restore(
        self,
        picture: Source,
        camera: LenslessCamera | None = None,
        *,
        aligned: bool = False,
        box: Box | None = None,
    ) -> Result:
        """Restore every face in a picture.

        Args:
            picture: A path, NumPy array, Pillow image or tensor.
            camera: The lensless camera that took it; None for an ordinary picture.
            aligned: The picture is one face in FFHQ framing. No scene is made.
            box: Left, top, width and height of the one face to restore, in input pixels.
        """
        settings = self.describe(camera, aligned, box)
        path = Path(picture) if isinstance(picture, str | os.PathLike) else None
        measurement: Measurement
        alpha, fault, left_out = None, None, 0
        if camera is None:
            loaded = read_picture(picture)
            values, alpha = loaded.pixels, loaded.alpha
        else:
            values = read_capture(picture)
        try:
            if camera is None:
                measurement = Photograph(values)
            else:
                measurement = solve(values, camera, self.settings.solver, self.settings.iterations)
                fault, left_out = measurement.mismatch, measurement.left_out
            found, finder = ([], None) if fault else self._find(measurement, aligned, box)
            scene = None if aligned else Scene(measurement, alpha, self.settings.scale)
        except InputError as error:
            raise InputError(f"{path}: {error}" if path else str(error)) from error

        digest = input_hash(path) if path else _values_hash(values)
        # The largest face goes back last: it is the nearest, and so lies in front.
        faces = [self._restore_face(measurement, face, scene, digest) for face in found[::-1]][::-1]
        level: Level = max(
            (face.level for face in faces), key=get_args(Level).index, default="measured"
        )
        height, width = size_of(values)
        record = Record(
            version=RECORD_VERSION,
            software=SOFTWARE,
            input=InputRecord(sha256=digest, width=width, height=height, left_out_pixels=left_out),
            settings=settings,
            models={name: self.networks.hash(name) for name in _models_used(level, finder)},
            finder=finder,
            status="psf_mismatch" if fault else "ok" if faces else "no_face",
            message=fault or _summary(faces, measurement.picture, aligned or box is not None),
            faces=[face.record for face in faces],
            scene=SceneRecord(level=level, scale=scene.scale) if scene else None,
        )
        return Result(faces, Output(scene.array(), level, digest) if scene else None, record, path)

    def describe(
        self, camera: LenslessCamera | None, aligned: bool, box: Box | None
    ) -> dict[str, JsonValue]:
        """Every choice that shapes a result, as the record lists them."""
        if box is not None:
            check_box(box)
            if aligned:
                raise SettingsError("aligned and box exclude each other: give one of them")
        names = ["method", "detail", "finder", "scale", "seed"] + (
            ["solver", "iterations"] if camera else []
        )
        described = {name: getattr(self.settings, name) for name in names}
        described |= {"aligned": aligned, "box": box and [float(x) for x in box], "camera": None}
        if camera:
            optics = {name: getattr(camera, name) for name in ("boundary", "transfer", "gain")}
            described["camera"] = {"psf_sha256": camera.psf_hash, **optics}
        return described

    def _find(
        self, measurement: Measurement, aligned: bool, box: Box | None
    ) -> tuple[list[Detection], Finder | None]:
        picture = measurement.picture
        if aligned:
            height, width = measurement.input_size
            if abs(height - width) > 0.02 * width + 1:
                raise InputError(f"an aligned face is square, but this is {width}×{height}")
            return self._finder.whole(picture), None
        if box is not None:
            x, y, across, down = (value / measurement.binning for value in box)
            return self._finder.within(picture, (x, y, across, down)), None
        return self._finder.find(picture, measurement.lensless)

    def _restore_face(
        self, measurement: Measurement, found: Detection, scene: Scene | None, digest: str
    ) -> Face:
        method = _METHODS[self.settings.method]
        restored = method(
            MeasuredFace(measurement, found.frame), self.networks, self.settings.detail
        )
        if scene:
            scene.put(restored.pixels, found.frame)
        patch = project(restored.pixels, found.frame, size_of(measurement.picture))
        points = np.vstack([found.points, transform(_CORNERS, found.frame.matrix(1))])
        in_input = ((points + 0.5) * measurement.binning - 0.5).round(2).tolist()
        record = FaceRecord(
            level=restored.level,
            detail=round(restored.detail, 3),
            landmarks=in_input[:5],
            square=in_input[5:],
            score=round(found.score, 3),
            measured_ipd=round(restored.measured_ipd, 2),
            reliable=round(restored.measured_ipd, 2) >= RELIABLE_IPD,
            residual=round(measurement.residual(patch.window, patch.pixels, patch.weight), 3),
        )
        return Face(as_rgb(to_bytes(restored.pixels)), restored.level, digest, record)


def input_hash(path: Path) -> str:
    with reading(path):
        return file_hash(path)


def _values_hash(values: Tensor) -> str:
    return hashlib.sha256(values.numpy().tobytes()).hexdigest()


def _models_used(level: Level, finder: Finder | None) -> list[str]:
    synthesis = ["encoder", "generator"] if level == "synthesised" else []
    return ["landmarks", "refiner", *synthesis, *(["detector"] if finder == "yunet" else [])]


def _summary(faces: list[Face], picture: Tensor, pointed_at: bool) -> str:
    if not faces:
        if (picture.amax((1, 2)) - picture.amin((1, 2))).max() < 2 / 255:
            return "no face: the picture is blank"
        return "no face: nothing there looks like one" if pointed_at else "no face was found"
    text = "1 face" if len(faces) == 1 else f"{len(faces)} faces"
    weak = sum(not face.reliable for face in faces)
    return f"{text}, {weak} with too little signal to be reliable" if weak else text
