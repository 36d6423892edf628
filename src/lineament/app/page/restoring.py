"""The page's first tab: uploads to faces."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel

from lineament.app.page.jobs import Answer, without_folders
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.loading import build_camera, lensless_camera
from lineament.cameras.schema import read_camera_file, relocated
from lineament.errors import InputError, SettingsError
from lineament.files.listing import list_files
from lineament.files.marks import INPUT_KEY, LEVEL_KEY, VERDICT_KEY, picture_mark
from lineament.files.png import encode_png
from lineament.networks.store import Networks
from lineament.options import LEVELS, Bayer, Boundary, Box, Finder, Transfer
from lineament.pipeline.record import read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.settings import Settings
from lineament.problems.problem import FULL
from lineament.reports.wording import explain


class RestoreForm(BaseModel):
    method: Literal["anchored", "uhsr", "linear"] = "anchored"
    finder: Finder = "auto"
    aligned: bool = False
    synthesise: bool = False
    boundary: Boundary = "cropped"
    transfer: Transfer = "linear"
    bayer: Bayer | None = None
    refocus: bool = False
    trust_psf: bool = False
    box: Box | None = None


def restore_uploads(form: RestoreForm, networks: Networks, folder: Path) -> Answer:
    """Several pictures are a burst."""
    pictures = list_files(folder / "pictures")
    if not pictures:
        raise InputError("choose a photo, a burst, a video or a capture first")
    detail = float(form.synthesise)
    settings = Settings(method=form.method, finder=form.finder, detail=detail, map=True)
    burst = len(pictures) > 1
    result = Restorer(settings, networks, stage_size=FULL).restore(
        pictures if burst else pictures[0],
        _camera(form, folder / "camera"),
        aligned=form.aligned and not form.box,
        box=form.box,
        burst=burst,
    )
    record = result.record
    record.input.faults = [without_folders(fault, folder) for fault in record.input.faults]
    saved = replace(result, source=None).save(folder / "out", pictures[0].stem[:100])
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for name in (saved.name, *read_record(saved).files()):
            packed.write(saved.with_name(name), name)

    digest, entries = record.input.sha256, read_record(saved).faces
    files = {"all.zip": archive.getvalue(), "record.json": saved.read_bytes()}
    scene = result.scene.array if result.scene else result.preview
    files["scene.png"] = encode_png(
        scene, picture_mark(result.scene.level if result.scene else "measured", digest)
    )
    files["input.png"] = encode_png(result.preview, picture_mark("measured", digest))
    for number, face in enumerate(result.faces):
        files[f"{number}-map.png"] = (folder / "out" / entries[number].extras["map"]).read_bytes()
        for level, stage in face.stages.items():
            files[f"{number}-{level}.png"] = encode_png(
                stage, picture_mark(level, digest, face.verdict)
            )
    faces = [
        {
            "stages": list(face.stages),
            "square": face.record.square,
            "reliable": face.reliable,
            "lines": explain(face.record),
        }
        for face in result.faces
    ]
    content = {
        "name": pictures[0].stem,
        "message": "; ".join([record.message, *record.input.faults]),
        "size": [record.input.width, record.input.height],
        "markable": record.status != "psf_mismatch" and (burst or record.input.frames == 1),
        "faces": faces,
    }
    return Answer(content, files)


def _camera(form: RestoreForm, folder: Path) -> LenslessCamera | None:
    files = list_files(folder)
    described = [path for path in files if path.suffix.lower() == ".toml"]
    if len(described) == 1:
        # It may name only what came with it, never a file of this machine.
        file = relocated(read_camera_file(described[0]), lambda name: Path(name).name or "?")
        return build_camera(file, folder)
    if len(files) > 1:
        raise SettingsError("give one PSF, or one camera file with the files that it names")
    if not files:
        return None
    choices = form.model_dump(include={"boundary", "transfer", "bayer", "trust_psf"})
    return lensless_camera(files[0], refocus=form.refocus or None, **choices)


def blend(files: dict[str, bytes], face: int, position: float) -> bytes:
    """The face at the slider's position: 0 is measured, 1 inferred and 2 synthesised."""
    stages = _stages(files, face)
    position = min(max(position, 0), len(stages) - 1)
    lower, upper = stages[int(np.floor(position))], stages[int(np.ceil(position))]
    share = position % 1
    mixed = cv2.addWeighted(np.asarray(lower), 1 - share, np.asarray(upper), share, 0)
    return _like(upper, mixed.astype(np.uint8))


def _stages(files: dict[str, bytes], face: int) -> list[Image.Image]:
    found = [files[name] for level in LEVELS if (name := f"{face}-{level}.png") in files]
    if not found:
        raise ValueError("there is no such face")
    return [Image.open(io.BytesIO(content)) for content in found]


def _like(marked: Image.Image, pixels: NDArray[np.uint8]) -> bytes:
    level, digest, verdict = (marked.info[key] for key in (LEVEL_KEY, INPUT_KEY, VERDICT_KEY))
    return encode_png(pixels, picture_mark(level, digest, verdict))
