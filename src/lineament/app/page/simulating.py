"""The page's second tab: the user's own picture through a camera, and every method on it."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field
from torch import Tensor

from lineament.app.page.jobs import Answer
from lineament.cameras.distant import DistantCamera
from lineament.errors import InputError
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.contenders import Contest
from lineament.evaluation.measures import psnr
from lineament.evaluation.optics import masked_camera
from lineament.evaluation.shots import Masked, Ordinary
from lineament.files.listing import list_files
from lineament.files.marks import picture_mark
from lineament.files.png import encode_png
from lineament.networks.recogniser import Recogniser
from lineament.networks.refiner import SIZE
from lineament.networks.store import Networks
from lineament.options import Level, Mask
from lineament.physics import Sensor
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.settings import Settings
from lineament.pixels import from_array, preview
from lineament.problems.problem import FULL
from lineament.progress import tell

_METHODS: dict[str, tuple[str, Level]] = {
    "correlation": ("Correlation", "measured"),
    "linear": ("Linear", "measured"),
    "uhsr": ("UHSR", "inferred"),
    "inferred": ("Anchored, detail 0", "inferred"),
    "anchored": ("Anchored", "synthesised"),
}


class SimulateForm(BaseModel):
    kind: Literal["distant", "lensless"] = "distant"
    mask: Mask = "random"
    light: Annotated[float, Field(ge=2, le=8)] = 5
    """The logarithm of the electrons that a white pixel collects."""
    ipd: Annotated[int, Field(ge=4, le=64)] = 11


def simulate_upload(
    form: SimulateForm, networks: Networks, judge: Recogniser | None, folder: Path
) -> Answer:
    pictures = list_files(folder / "pictures")
    if not pictures:
        raise InputError("choose a sharp portrait first")
    found = Restorer(Settings(method="linear", finder="builtin", scale=1), networks).restore(
        pictures[0]
    )
    if not found.faces:
        raise InputError(f"{pictures[0]}: {found.record.message}")
    truth, side = from_array(found.faces[0].array), 4 * form.ipd
    small = at_size(truth, SIZE)
    rng = np.random.default_rng(0)
    if form.kind == "lensless":
        shot = Masked(masked_camera(form.mask, 10**form.light, side)).shoot(
            at_size(truth, side), rng
        )
    else:
        camera = DistantCamera((side, side), sensor=Sensor(10**form.light, bits=8))
        shot = Ordinary(lambda *_: camera).shoot(small, rng)
    capture = shot.shown

    files: dict[str, bytes] = {}
    panels = []

    def show(title: str, picture: Tensor, level: Level, caption: str) -> None:
        name = f"{len(files)}.png"
        files[name] = encode_png(
            preview(picture, FULL), picture_mark(level, found.record.input.sha256)
        )
        panels.append({"title": title, "file": name, "caption": caption})

    show(
        "What the camera records",
        capture,
        "measured",
        f"{side}×{side} pixels",
    )
    restorer = Restorer(Settings(), networks)
    for method, (title, level) in _METHODS.items():
        if method == "correlation" and form.kind == "distant":
            continue
        tell(f"Running {title}")
        attempt = Contest(restorer, shot).run([method])[method]
        picture, measured_ipd = attempt.picture, attempt.face and attempt.face.measured_ipd
        if picture is None:
            show(title, capture * 0, level, "No face could be made out")
            continue
        scores = [f"{psnr(at_size(picture, SIZE), small):.1f} dB"]
        if judge:
            scores.append(
                f"identity {judge.template(at_size(picture, SIZE)) @ judge.template(small):.2f}"
            )
        if measured_ipd:
            scores.append(f"{measured_ipd:.0f} pixels measured between the eyes")
        show(title, picture, level, " · ".join(scores))
    show("Truth", truth, "measured", "")
    return Answer({"panels": panels}, files)
