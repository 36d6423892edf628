"""Checkpoints: the step, the weights, the optimiser, and what the run was trained on."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lineament.errors import ModelError
from lineament.files.atomic import write_atomically

_VERSION = 2
_ALIKE = 3
type Sources = dict[str, str | list[float]]
"""By what to call a change in each: a hash, or figures that packing moves by under `_ALIKE`."""


def save_checkpoint(path: Path, **state: object) -> None:
    stream = io.BytesIO()
    torch.save({"version": _VERSION, **state}, stream)
    write_atomically(path, stream.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Nothing in it can run."""
    try:
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        is_newer = state["version"] > _VERSION
    except Exception as error:  # Unpickling fails in every way.
        raise not_this_recipes(path) from error
    if is_newer:
        raise ModelError(f"{path} was written by a newer Lineament; upgrade to resume it")
    return state


def not_this_recipes(path: Path) -> ModelError:
    return ModelError(f"{path} is not a checkpoint of this recipe; move it away")


def first_difference(earlier: Sources, now: Sources) -> str | None:
    """What to call the change in a source that both have, if there is one."""
    for word in earlier.keys() & now.keys():
        a, b = earlier[word], now[word]
        is_same = (
            a == b if isinstance(a, str) else len(a) == len(b) and np.allclose(a, b, 0, _ALIKE)
        )
        if not is_same:
            return word
    return None
