"""The main job for both cameras, on a portrait that an installed package provides."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib import cbook
from matplotlib.figure import Figure
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import LineamentError
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.conditions import condition, read_mask
from lineament.evaluation.measures import psnr
from lineament.files.atomic import write_atomically
from lineament.files.pictures import read_picture
from lineament.files.png import mark
from lineament.methods.face import FULL
from lineament.networks.refiner import SIZE
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Face
from lineament.pipeline.settings import Settings
from lineament.pixels import from_array, to_bytes

_CASES = {
    "lensless": ("bright", "Lensless capture, contrast stretched", "Wiener filter"),
    "distant": ("clean-44", "Distant photo, 11 pixels between the eyes", "Bicubic"),
}


def demonstrate(restorer: Restorer, folder: Path) -> Iterator[str]:
    """Write each camera's results and demo.png; gives a line as each is done."""
    linear = Restorer(Settings(method="linear", finder="builtin"), restorer.networks)
    portrait = Path(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    truth = from_array(linear.restore(read_picture(portrait).pixels).faces[0].array)
    small = at_size(truth, SIZE)

    figure = Figure(figsize=(14, 7.6), dpi=110, layout="constrained")
    face: Face
    for row, (name, (setting, title, baseline)) in zip(
        figure.subplots(2, 4), _CASES.items(), strict=True
    ):
        camera = condition(setting, read_mask(None))
        lensless = camera if isinstance(camera, LenslessCamera) else None
        capture = camera.capture(small, np.random.default_rng(0))
        result = restorer.restore(capture, lensless, aligned=True)
        if not result.faces:
            raise LineamentError(f"the {name} camera gave {result.record.message}")
        face = result.faces[0]
        result.save(folder, name)
        plain = from_array(linear.restore(capture, lensless, aligned=True).faces[0].array)
        restored = from_array(face.array)
        before, after = (psnr(at_size(picture, SIZE), small) for picture in (plain, restored))
        panels = {
            title: _stretched(capture) if lensless else capture,
            f"{baseline} (measured), {before:.1f} dB": plain,
            f"Lineament ({face.level}), {after:.1f} dB": restored,
            "Truth": truth,
        }
        for axes, (label, picture) in zip(row, panels.items(), strict=True):
            axes.imshow(
                to_bytes(picture), interpolation="auto" if picture.shape[1] == FULL else "nearest"
            )
            axes.set_title(label, fontsize=11)
            axes.set_axis_off()
        yield f"{name}: from {before:.1f} to {after:.1f} dB; {folder / name}.face1.png"

    stream = io.BytesIO()
    figure.savefig(stream, format="png", metadata=mark(face.level, face.input_hash))
    write_atomically(folder / "demo.png", stream.getvalue())
    yield f"input, baseline, result and truth: {folder / 'demo.png'}"


def _stretched(capture: Tensor) -> Tensor:
    level, spread = capture.mean((1, 2), keepdim=True), capture.std((1, 2), keepdim=True)
    return 0.5 + (capture - level) / (5 * spread)
