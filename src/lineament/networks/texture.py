"""Another tool's face restorer, as the source of texture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lineament.errors import ModelError
from lineament.networks.downloads import file_hash
from lineament.pixels import resize, to_rgb

type Source = str | Path | Callable[[Tensor], Any]
_USUAL_SIDE, _SIDES = 512, range(256, 1025)
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
_FIDELITY = 0.7
"""CodeFormer's second input: 0 follows its codebook, and 1 the face that it is given."""
_EXPECTED = "a face of 1×3×S×S into another, in RGB from −1 to 1, with S from 256 to 1024"


@dataclass(frozen=True, eq=False)
class Texture:
    name: str
    restore: Callable[[Tensor], Any]
    side: int = _USUAL_SIDE
    sha256: str | None = None
    """None for a function, of which nothing tells whether it has changed."""

    def __call__(self, face: Tensor) -> Tensor:
        """(3, S, S) from an aligned face of any size; both from 0 to 1."""
        given = to_rgb(resize(face, (self.side, self.side))).clamp(0, 1)[None] * 2 - 1
        answer = self.restore(given)
        drawn = torch.as_tensor(answer[0] if isinstance(answer, tuple | list) else answer)
        side = drawn.shape[-1] if drawn.dim() else 0
        if drawn.shape != (1, 3, side, side) or side not in _SIDES:
            shape = "×".join(map(str, drawn.shape))
            raise ModelError(f"{self.name} gave {shape}, but must turn {_EXPECTED}")
        if not drawn.isfinite().all():
            raise ModelError(f"{self.name} gave values that are not numbers")
        return (drawn[0].detach().float().cpu() / 2 + 0.5).clamp(0, 1)


def load_texture(source: Source) -> Texture:
    if callable(source):
        return Texture(getattr(source, "__name__", type(source).__name__), source)
    if not (path := Path(source)).is_file():
        raise ModelError(f"{path}: no such file")
    return _from_file(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _from_file(path: Path, changed: int) -> Texture:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    expected = f"{path} is not a face restorer: expected an ONNX file that turns {_EXPECTED}"
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        face, *rest = sorted(session.get_inputs(), key=lambda one: -len(one.shape))
        kind = _TYPES[face.type]
        weights = {x.name: np.full((1,) * len(x.shape), _FIDELITY, _TYPES[x.type]) for x in rest}
    except Exception as error:  # Its errors share no base class.
        raise ModelError(expected) from error
    side = face.shape[-1] if face.shape and isinstance(face.shape[-1], int) else _USUAL_SIDE

    def restore(faces: Tensor) -> Any:
        try:
            return session.run(None, {face.name: faces.numpy().astype(kind), **weights})
        except Exception as error:
            raise ModelError(f"{expected}, but it takes {face.shape}") from error

    if side not in _SIDES:
        raise ModelError(f"{expected}, but it takes {face.shape}")
    texture = Texture(path.name, restore, side, file_hash(path))
    texture(torch.full((3, side, side), 0.5))  # A wrong file is refused before any input is read.
    return texture
