"""A face recogniser in an ONNX file: it turns a face into a template."""

import hashlib
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import ModelError
from lineament.networks import downloads
from lineament.options import Scaling
from lineament.pixels import middle, resize, size_of, to_rgb

if TYPE_CHECKING:
    import onnx

    from lineament.networks.graph import Graph

SIDE = 112
_RANGES = {"signed": (-1, 1), "unit": (0, 1), "bytes": (0, 255), "signed-bgr": (-1, 1)}
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_LENGTHS = range(16, 4097)


class Recogniser:
    """SFace, or an ArcFace file that takes N×3×112×112 pictures.

    Args:
        path: None is SFace, which is downloaded.
        scaling: The range of its input. `auto` is 0 to 255 for a graph that starts by scaling its
            own input, as SFace does, and otherwise −1 to 1. All are RGB but `signed-bgr`.
        device: Where gradients are taken.
    """

    def __init__(
        self,
        path: Path | None = None,
        scaling: Scaling = "auto",
        device: torch.device | None = None,
    ) -> None:
        import onnxruntime  # Only evaluation and the template method need it.

        onnxruntime.disable_telemetry_events()
        self._path = path = path or downloads.locate(downloads.RECOGNISER)
        self._device = device or torch.device("cpu")
        expected = (
            f"{path} is not a face recogniser: expected an ONNX file that turns"
            f" N×3×{SIDE}×{SIDE} pictures into one vector each"
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Idle threads would spin against torch's.
        options.log_severity_level = 4
        if not path.is_file():
            raise ModelError(f"{path}: no such file")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            (self._input,) = self._session.get_inputs()
            self.length = len(self._run(torch.zeros(3, SIDE, SIDE)))
        except Exception as error:  # Its errors share no base class.
            raise ModelError(expected) from error
        if self.length not in _LENGTHS:
            raise ModelError(expected)
        self.sha256 = downloads.file_hash(path)
        if scaling == "auto":
            is_sface = self.sha256 == downloads.RECOGNISER.sha256
            scaling = "bytes" if is_sface or _scales_itself(self._model) else "signed"
        self.scaling: Scaling = scaling

    def template(self, face: Tensor) -> NDArray[np.float32]:
        """A unit vector for an FFHQ-framed face."""
        return self.template_of_middle(middle(face))

    def template_of_middle(self, crop: Tensor) -> NDArray[np.float32]:
        values = self._run(self._prepare(crop.cpu()))
        return values / max(float(np.linalg.norm(values)), 1e-12)

    def differentiable(self, crop: Tensor) -> Tensor:
        """As `template_of_middle`, with gradients."""
        # Resized by matrices, since MPS has no backward pass for antialiased bicubic.
        down, across = (_resizing(length, self._device) for length in size_of(crop))
        small = down @ crop.to(self._device) @ across.T
        return F.normalize(self.graph(self._prepare(small)[None]).flatten(), dim=0)

    @cached_property
    def graph(self) -> "Graph":
        from lineament.networks.graph import Graph

        try:
            graph = Graph(self._model, self._device)
            probe = self._prepare(torch.linspace(0, 1, 3 * SIDE**2).view(3, SIDE, SIDE) * 9 % 1)
            ours = graph(probe[None].to(self._device)).flatten().cpu()
            same = torch.cosine_similarity(ours, torch.from_numpy(self._run(probe)), 0) > 0.99
        except ModelError as error:
            raise ModelError(f"{self._path} cannot give gradients: {error}") from error
        except (RuntimeError, TypeError, ValueError, KeyError):
            same = torch.tensor(False)
        if not same:
            raise ModelError(f"{self._path} cannot give gradients: it uses an unsupported option")
        return graph

    @cached_property
    def weights_hash(self) -> str:
        """Unlike `sha256`, it covers weights that are kept in a file beside the graph."""
        return hashlib.sha256(self._model.SerializeToString()).hexdigest()

    @cached_property
    def _model(self) -> "onnx.ModelProto":
        import onnx

        return onnx.load(self._path, "protobuf")

    def _prepare(self, crop: Tensor) -> Tensor:
        low, high = _RANGES[self.scaling]
        pixels = resize(to_rgb(crop), (SIDE, SIDE)).clamp(0, 1) * (high - low) + low
        return pixels.flip(0) if self.scaling == "signed-bgr" else pixels

    def _run(self, pixels: Tensor) -> NDArray[np.float32]:
        batch = np.ascontiguousarray(pixels[None].numpy(), _TYPES[self._input.type])
        return self._session.run(None, {self._input.name: batch})[0].ravel().astype(np.float32)


@cache
def _resizing(length: int, device: torch.device) -> Tensor:
    """(112, length): what `resize` does along one axis."""
    return resize(torch.eye(length)[None], (SIDE, length))[0].to(device)


def _scales_itself(model: "onnx.ModelProto") -> bool:
    """Whether a subtraction comes before the first convolution, as in files made from MXNet."""
    kinds = [node.op_type for node in model.graph.node]
    return "Conv" in kinds and "Sub" in kinds[: kinds.index("Conv")]
