"""The main job for both cameras, on a portrait that an installed package provides."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib import cbook

from lineament.errors import InputError
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.conditions import condition
from lineament.evaluation.figures import panels
from lineament.evaluation.measures import psnr
from lineament.files.figures import save_figure
from lineament.files.marks import mark, marked_input
from lineament.networks.refiner import SIZE
from lineament.pipeline.record import read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.settings import Settings
from lineament.pixels import from_array

_REMARK = "made by lineament demo"
_CASES = {
    "lensless": ("bright", "Lensless capture, contrast stretched", "Wiener filter"),
    "distant": ("clean-44", "Distant photo, 11 pixels between the eyes", "Bicubic"),
}


def sample_portrait() -> Path:
    return Path(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))


def demonstrate(restorer: Restorer, folder: Path) -> Iterator[str]:
    """Write each camera's results and demo.png; gives a line as each is done."""
    _claim(folder)
    linear = Restorer(Settings(method="linear", finder="builtin"), restorer.networks)
    truth = from_array(linear.restore(sample_portrait()).faces[0].array)
    small = at_size(truth, SIZE)

    rows = []
    for name, (setting, title, baseline) in _CASES.items():
        shot = condition(setting).shoot(small, np.random.default_rng(0))
        (capture,), lensless = shot.frames, shot.camera
        result = restorer.restore(capture, lensless, aligned=True)
        result.record.remarks.append(_REMARK)
        result.save(folder, name)
        face = result.faces[0]
        plain = from_array(linear.restore(capture, lensless, aligned=True).faces[0].array)
        restored = from_array(face.array)
        before, after = (psnr(at_size(picture, SIZE), small) for picture in (plain, restored))
        rows.append(
            {
                title: shot.shown,
                f"{baseline} (measured), {before:.1f} dB": plain,
                f"Lineament ({face.level}), {after:.1f} dB": restored,
                "Truth": truth,
            }
        )
        yield f"{name}: from {before:.1f} to {after:.1f} dB; {folder / name}.face1.png"
    path = save_figure(panels(rows), folder / "demo.png", mark(face.level, face.input_hash))
    yield f"input, baseline, result and truth: {path}"


def _claim(folder: Path) -> None:
    """Only an earlier demonstration's files are replaced."""
    figure = folder / "demo.png"
    records = {
        path: read_record(path) for name in _CASES if (path := folder / f"{name}.json").exists()
    }
    hashes = [record.input.sha256 for record in records.values() if record.input.path is None]
    is_ours = marked_input(figure) in hashes
    held = [
        path
        for path, record in records.items()
        if _REMARK not in record.remarks and (record.input.path or not is_ours)
    ]
    for path in held + [figure] * (figure.exists() and not is_ours):
        raise InputError(f"{path} is in the way, and is from no demonstration; choose another -o")
