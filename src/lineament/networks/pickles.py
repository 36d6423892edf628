"""NVIDIA's StyleGAN pickles, read as plain numbers.

Those files embed source code and name functions to call. None of it is run or imported here:
every name stands for an empty box that keeps what it is given, except those that spell an array.
"""

import io
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

Fields = dict[str, Any]
"""Each tensor and setting of a network by its dotted name, as in `synthesis.b4.conv1.weight`."""


class _Box:
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(_Box):
    def values(self) -> Tensor:
        _, shape, dtype, fortran, content = self.state
        return _numbers(dtype, content, shape, "F" if fortran else "C")


def _numbers(dtype: _Box, content: bytes, shape: tuple[int, ...] = (), order: Any = "C") -> Tensor:
    values = np.frombuffer(content, dtype.arguments[0]).reshape(shape, order=order)
    return torch.from_numpy(values.copy())


def _unboxed(value: Any) -> Any:
    """An array as a tensor. Anything else stays as it is; a NumPy scalar is already a number."""
    return value.values() if isinstance(value, _Array) else value


def _tensor(storage: Any, offset: int, shape: Any, strides: Any, *_: Any) -> Tensor:
    return torch._utils._rebuild_tensor(storage, offset, shape, strides)


_READERS: dict[str, Callable[..., Any]] = {
    "_load_from_bytes": lambda content: torch.load(io.BytesIO(content), "cpu", weights_only=True),
    "_rebuild_tensor_v2": _tensor,
    "_rebuild_parameter": lambda tensor, *_: tensor,
    "_reconstruct": lambda *_: _Array(),
    "_frombuffer": lambda content, dtype, shape, order: _numbers(dtype, content, shape, order),
    "scalar": lambda dtype, content: _numbers(dtype, content).item(),
    "_reconstruct_persistent_obj": lambda described: described["state"],
}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """A new object each time, since a pickle can also set attributes on what it names."""
        if name in _READERS:
            return lambda *arguments: _READERS[name](*arguments)
        if name in ("OrderedDict", "EasyDict"):
            return OrderedDict
        return type(name, (_Box,), {})


def read_generator(path: Path) -> Fields:
    """The averaged generator, from PyTorch's StyleGAN2 or StyleGAN3 or TensorFlow's StyleGAN2."""
    with path.open("rb") as stream:
        content = _Reader(stream).load()
    if isinstance(content, tuple):
        return _from_tensorflow(content[2].state)
    return _flatten(content["G_ema"])


def _flatten(module: Any, prefix: str = "") -> Fields:
    state = module.state if isinstance(module, _Box) else module
    own = {**state, **state["_parameters"], **state["_buffers"]}
    fields = {prefix + name: _unboxed(value) for name, value in own.items()}
    for name, child in state["_modules"].items():
        fields |= _flatten(child, f"{prefix}{name}.")
    return fields


def _from_tensorflow(state: Fields) -> Fields:
    """Under the names, and in the layout, of the PyTorch files."""
    options = state["static_kwargs"]
    mapping, synthesis = (
        {name: _unboxed(value) for name, value in state["components"][part].state["variables"]}
        for part in ("mapping", "synthesis")
    )
    fields: Fields = {"c_dim": options.get("label_size", 0)}

    def dense(name: str, weight: Tensor, bias: Tensor, rate: float = 1) -> None:
        parts = {"weight": weight.T, "bias": bias, "weight_gain": rate / len(weight) ** 0.5}
        fields.update({f"{name}.{k}": v for k, v in (parts | {"bias_gain": rate}).items()})

    for index in range(len(mapping) // 2):
        weight, bias = (mapping[f"Dense{index}/{part}"] for part in ("weight", "bias"))
        dense(f"mapping.fc{index}", weight, bias, options.get("mapping_lrmul", 0.01))
    fields["synthesis.b4.const"] = synthesis["4x4/Const/const"][0]
    kinds = {"Conv0_up": "conv0", "Conv": "conv1", "Conv1": "conv1", "ToRGB": "torgb"}
    for found in filter(None, (re.fullmatch(r"((\d+)x\d+/(\w+))/weight", k) for k in synthesis)):
        theirs, side, kind = found[1], int(found[2]), kinds[found[3]]
        block = f"synthesis.b{side}"
        ours, weight = f"{block}.{kind}", synthesis[f"{theirs}/weight"].permute(3, 2, 0, 1)
        fields[f"{block}.architecture"] = options.get("architecture", "skip")
        taps = torch.tensor(options.get("resample_kernel", [1, 3, 3, 1])).float()
        fields[f"{block}.resample_filter"] = taps.outer(taps) / taps.sum() ** 2
        fields[f"{ours}.weight"] = weight.flip(2, 3) if kind == "conv0" else weight
        fields[f"{ours}.bias"] = synthesis[f"{theirs}/bias"]
        fields[f"{ours}.conv_clamp"] = options.get("conv_clamp")
        modulation, offset = (synthesis[f"{theirs}/mod_{part}"] for part in ("weight", "bias"))
        dense(f"{ours}.affine", modulation, offset + 1)
        if f"{theirs}/noise_strength" in synthesis:
            number = 2 * side.bit_length() - (7 if kind == "conv0" else 6)
            fields[f"{ours}.noise_const"] = synthesis[f"noise{number}"][0, 0]
            fields[f"{ours}.noise_strength"] = synthesis[f"{theirs}/noise_strength"]
    return fields
