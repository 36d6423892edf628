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
from lineament.files.marks import marked_input, picture_mark
from lineament.networks.refiner import SIZE
from lineament.pipeline.record import read_record
from lineament.pipeline.restorer import Restorer
from lineament.pipeline.result import Result
from lineament.pipeline.settings import Settings
from lineament.pixels import from_array

_CASES = {
    "lensless": ("bright", "Lensless capture, contrast stretched", "Wiener filter"),
    "distant": ("clean-44", "Distant photo, 11 pixels between the eyes", "Bicubic"),
}


def sample_portrait() -> Path:
    return Path(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))


def demonstrate(restorer: Restorer, folder: Path) -> Iterator[str]:
    """Write each camera's results and demo.png; gives a line on each."""
    linear = Restorer(Settings(method="linear", finder="builtin"), restorer.networks)
    truth = from_array(linear.restore(sample_portrait()).faces[0].array)
    small = at_size(truth, SIZE)

    rows, results, lines = [], {}, {}
    for name, (setting, title, baseline) in _CASES.items():
        shot = condition(setting).shoot(small, np.random.default_rng(0))
        (capture,), lensless = shot.frames, shot.camera
        result = results[name] = restorer.restore(capture, lensless, aligned=True)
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
        lines[name] = f"{name}: from {before:.1f} to {after:.1f} dB; {folder / name}.face1.png"
    _claim(folder, results)
    for name, result in results.items():
        result.save(folder, name)
        yield lines[name]
    path = save_figure(panels(rows), folder / "demo.png", picture_mark(face.level, face.input_hash))
    yield f"input, baseline, result and truth: {path}"


def _claim(folder: Path, results: dict[str, Result]) -> None:
    """Only an earlier demonstration's files are replaced. Its figure has its last input's mark."""
    figure, paths = folder / "demo.png", {name: folder / f"{name}.json" for name in results}
    earlier = {name: read_record(path).input for name, path in paths.items() if path.exists()}
    inputs = [*earlier.values(), *(result.record.input for result in results.values())]
    is_ours = marked_input(figure) in [one.sha256 for one in inputs if one.path is None]
    others = [figure] if figure.exists() and not is_ours else []
    for name, one in earlier.items():
        if one.path or not (is_ours or one.sha256 == results[name].record.input.sha256):
            others.append(paths[name])
    if others:
        raise InputError(f"{others[0]} is in the way, and is from no demo; choose another -o")
