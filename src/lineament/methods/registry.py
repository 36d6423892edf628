"""Every method by its name: Lineament's own, and those that users add."""

import inspect
import re
import runpy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path

from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import ModelError, SettingsError, describe
from lineament.methods import template
from lineament.methods.anchored import anchored
from lineament.methods.linear import linear
from lineament.methods.method import Method, Request, RestoredFace
from lineament.methods.refinement import judge_resolution
from lineament.methods.uhsr import uhsr
from lineament.options import Level, check_choice
from lineament.pixels import resize
from lineament.problems.problem import FULL, FaceProblem

ENTRY_POINTS = "lineament.methods"
type UsersMethod = Callable[[Sequence[FaceProblem], Request], Iterable[Tensor | RestoredFace]]

_OWN = {
    "anchored": Method(anchored, "synthesised", has_detail=True),
    "template": Method(template.template, "synthesised", True, LenslessCamera, template.prepare),
    "uhsr": Method(uhsr, "inferred"),
    "linear": Method(linear, "measured"),
}
_STAGES = "baseline", "inferred", "correlation", "enhanced", "mapped", "texture", "textured"
"""`evaluate` has these as contenders."""
_added: dict[str, Method] = {}


def register_method[Function: UsersMethod](
    name: str, level: Level = "synthesised", files: Mapping[str, str | Path] | None = None
) -> Callable[[Function], Function]:
    """Makes a function of `(problems, request)` a method, for `restore` and `evaluate`.

    It gives a face for each problem: an aligned sRGB tensor of (1 or 3, n, n), or a `RestoredFace`.

    Args:
        name: Letters, digits, _ and -.
        level: What its tensors hold. Say `measured` only of a linear solution.
        files: Its weights, by name. Records hold their hashes, and that of its source file.
    """
    check_choice("level", level, Level)
    if name in (*_OWN, *_STAGES) or not re.fullmatch(r"[\w-]+", name):
        raise SettingsError(f"a method cannot be called {name!r}")

    def register(function: Function) -> Function:
        code = getattr(inspect.unwrap(function), "__code__", None)
        paths = {key: Path(path).resolve() for key, path in (files or {}).items()}
        if code and Path(code.co_filename).is_file():
            paths["code"] = Path(code.co_filename).resolve()

        def run(problems: Sequence[FaceProblem], request: Request) -> Iterator[RestoredFace]:
            if len(faces := list(function(problems, request))) != len(problems):
                raise ModelError(f"{name} gave {len(faces)} faces for {len(problems)} problems")
            for problem, face in zip(problems, faces, strict=True):
                yield _completed(name, face, level, problem, request)

        _added[name] = Method(run, level, files={f"{name}/{k}": v for k, v in paths.items()})
        return function

    return register


def find_method(name: str) -> Method:
    """By its name, or as FILE.py:NAME. That file, or an entry point of that name, registers it."""
    file, _, own = name.rpartition(":")
    if name in _OWN:
        return _OWN[name]
    try:
        held = _run_file(Path(file).resolve(), Path(file).stat().st_mtime_ns) if file else _added
        for point in () if file or own in held else entry_points(group=ENTRY_POINTS, name=own):
            point.load()
    except Exception as error:
        cause = describe(error) if isinstance(error, OSError) else repr(error)
        raise SettingsError(f"the method {name} could not be loaded: {cause}") from error
    if own not in held:
        known = ", ".join([*_OWN, *_added, *entry_points(group=ENTRY_POINTS).names])
        raise SettingsError(f"method must be one of {known}, or FILE.py:NAME, not {name!r}")
    return held[own]


@lru_cache(maxsize=32)
def _run_file(path: Path, changed: int) -> dict[str, Method]:
    """The methods that it registers."""
    before = dict(_added)
    runpy.run_path(str(path))
    return {name: method for name, method in _added.items() if before.get(name) is not method}


def _completed(
    name: str, face: Tensor | RestoredFace, level: Level, problem: FaceProblem, request: Request
) -> RestoredFace:
    if isinstance(face, RestoredFace):
        return face
    is_face = isinstance(face, Tensor) and face.dim() == 3 and face.shape[1] == face.shape[2]
    if not (is_face and len(face) in (1, 3) and face.is_floating_point() and face.isfinite().all()):
        raise ModelError(f"{name} must give finite float tensors of (1 or 3, n, n), from 0 to 1")
    pixels = resize(face.detach().float().cpu(), (FULL, FULL))
    resolution = judge_resolution(problem, request.networks)
    return RestoredFace(pixels, level, resolution, float(level == "synthesised"))
