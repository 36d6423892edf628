"""An ONNX graph run by torch, so that gradients flow through it."""

import math
from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import ModelError

Options = dict[str, Any]
"""A node's attributes."""


def _padded(x: Tensor, kernel: list[int], options: Options, value: float = 0) -> Tensor:
    top, left, bottom, right = options.get("pads", (0, 0, 0, 0))
    if (mode := options.get("auto_pad", b"")).startswith(b"SAME"):
        rows, columns = (
            max((-length % stride) + (size - 1) * gap + 1 - stride, 0)
            for length, size, stride, gap in zip(
                x.shape[2:],
                kernel,
                options.get("strides", (1, 1)),
                options.get("dilations", (1, 1)),
                strict=True,
            )
        )
        top, left = ((total + (mode == b"SAME_LOWER")) // 2 for total in (rows, columns))
        bottom, right = rows - top, columns - left
    return F.pad(x, (left, right, top, bottom), value=value) if top + left + bottom + right else x


def _conv(options: Options, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    pads = options.get("pads", [])
    even = len(pads) == 4 and pads[:2] == pads[2:]
    return F.conv2d(
        x if even else _padded(x, list(weight.shape[2:]), options),
        weight,
        bias,
        options.get("strides", 1),
        pads[:2] if even else 0,
        options.get("dilations", 1),
        options.get("group", 1),
    )


def _max_pool(options: Options, x: Tensor) -> Tensor:
    kernel, strides = options["kernel_shape"], options.get("strides", 1)
    padded = _padded(x, kernel, options, -math.inf)
    return F.max_pool2d(padded, kernel, strides, ceil_mode=bool(options.get("ceil_mode")))


def _average_pool(options: Options, x: Tensor) -> Tensor:
    kernel, strides = options["kernel_shape"], options.get("strides", 1)
    mean, share = (
        F.avg_pool2d(
            _padded(y, kernel, options), kernel, strides, 0, bool(options.get("ceil_mode"))
        )
        for y in (x, torch.ones_like(x))
    )
    return mean if options.get("count_include_pad") else mean / share


def _gemm(options: Options, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    product = (a.T if options.get("transA") else a) @ (b.T if options.get("transB") else b)
    return options.get("alpha", 1) * product + (0 if c is None else options.get("beta", 1) * c)


def _batch_norm(options: Options, x: Tensor, *parts: Tensor) -> Tensor:
    scale, bias, mean, variance = parts
    return F.batch_norm(x, mean, variance, scale, bias, eps=options.get("epsilon", 1e-5))


def _slice(options: Options, x: Tensor, *parts: Tensor | None) -> Tensor:
    names = "starts", "ends", "axes", "steps"
    given = options | {k: v.tolist() for k, v in zip(names, parts, strict=False) if v is not None}
    count = len(given["starts"])
    axes, steps = given.get("axes", range(count)), given.get("steps", [1] * count)
    for start, end, axis, step in zip(given["starts"], given["ends"], axes, steps, strict=True):
        kept = range(x.shape[axis])[start:end:step]
        x = x.index_select(axis, torch.tensor(kept, dtype=torch.long, device=x.device))
    return x


def _axes(options: Options, x: Tensor, axes: Tensor | None) -> list[int]:
    """Older files give them as an attribute, newer ones as an input."""
    return options.get("axes", range(x.dim())) if axes is None else axes.tolist()


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda options, x, axes=None: function(
        x, dim=list(_axes(options, x, axes)), keepdim=bool(options.get("keepdims", 1))
    )


def _unsqueeze(options: Options, x: Tensor, axes: Tensor | None = None) -> Tensor:
    added = _axes(options, x, axes)
    for axis in sorted(a % (x.dim() + len(added)) for a in added):
        x = x.unsqueeze(axis)
    return x


def _plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *inputs: function(*inputs)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": _plain(torch.add),
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda o, x: x.long() if o["to"] in (6, 7) else x.float(),
    "Clip": lambda o, x, low=None, high=None: x.clamp(o.get("min", low), o.get("max", high)),
    "Concat": lambda o, *parts: torch.cat(parts, o["axis"]),
    "Conv": _conv,
    "Div": lambda _, a, b: a.div(b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Dropout": lambda _, x, *__: x,
    "Expand": lambda _, x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": lambda o, x: x.reshape(math.prod(x.shape[: o.get("axis", 1)]), -1),
    "Gather": lambda o, x, index: x[(slice(None),) * (o.get("axis", 0) % x.dim()) + (index,)],
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda o, x: (o.get("alpha", 0.2) * x + o.get("beta", 0.5)).clamp(0, 1),
    "HardSwish": _plain(F.hardswish),
    "Identity": lambda _, x: x,
    "LeakyRelu": lambda o, x: F.leaky_relu(x, o.get("alpha", 0.01)),
    "LpNormalization": lambda o, x: F.normalize(x, o.get("p", 2), o.get("axis", -1)),
    "MatMul": _plain(torch.matmul),
    "MaxPool": _max_pool,
    "Mul": _plain(torch.mul),
    "PRelu": lambda _, x, slope: F.prelu(x, slope.flatten()),
    "Pow": _plain(torch.pow),
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Relu": _plain(torch.relu),
    "Reshape": lambda _, x, shape: x.reshape(
        [n or x.shape[i] for i, n in enumerate(shape.tolist())]
    ),
    "Shape": lambda o, x: torch.tensor(x.shape[o.get("start") : o.get("end")], device=x.device),
    "Sigmoid": _plain(torch.sigmoid),
    "Slice": _slice,
    "Sqrt": _plain(torch.sqrt),
    "Squeeze": lambda o, x, axes=None: x.squeeze(tuple(_axes(o, x, axes))),
    "Sub": _plain(torch.sub),
    "Transpose": lambda o, x: x.permute(o.get("perm") or list(range(x.dim()))[::-1]),
    "Unsqueeze": _unsqueeze,
}


class Graph:
    """From a model's one input to its first output, in float32."""

    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        graph = model.graph
        if unknown := sorted({node.op_type for node in graph.node} - {*_OPERATORS, "Constant"}):
            raise ModelError(f"these ONNX operators are not supported: {', '.join(unknown)}")
        constants = {tensor.name: tensor for tensor in graph.initializer}
        self._steps = []
        for node in graph.node:
            options = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            if node.op_type == "Constant":
                (constants[node.output[0]],) = options.values()
            else:
                self._steps.append((_OPERATORS[node.op_type], options, node.input, node.output[0]))
        self._constants = {name: _tensor(value).to(device) for name, value in constants.items()}
        self._input = next(entry.name for entry in graph.input if entry.name not in constants)
        self._output = graph.output[0].name

    def __call__(self, x: Tensor) -> Tensor:
        values = self._constants | {self._input: x.contiguous(memory_format=torch.channels_last)}
        for operator, options, inputs, output in self._steps:
            values[output] = operator(options, *(values[name] if name else None for name in inputs))
        return values[self._output]


def _tensor(value: Any) -> Tensor:
    is_stored = isinstance(value, onnx.TensorProto)
    tensor = torch.tensor(numpy_helper.to_array(value) if is_stored else value)
    return tensor.float() if tensor.is_floating_point() else tensor
