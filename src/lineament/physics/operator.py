"""Linear operators: what every camera, solver and training recipe is built from."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from lineament.errors import SettingsError
from lineament.physics.conjugate import conjugate_gradients
from lineament.pixels import Size, size_of


class Operator(nn.Module):
    """y = A x, from scenes of (..., C, *scene_size) to captures of (..., C, *size).

    A subclass needs only `forward`. `a @ b` applies b first, as matrices do.
    """

    def __init__(self, scene_size: Size, size: Size) -> None:
        super().__init__()
        self.scene_size: Size = scene_size[0], scene_size[1]
        self.size: Size = size[0], size[1]
        self._derived: dict[str, tuple[Tensor, object, Any]] = {}

    def forward(self, scene: Tensor) -> Tensor:
        raise NotImplementedError

    def adjoint(self, capture: Tensor) -> Tensor:
        """Aᵀy. This one is autograd's, for a `forward` that keeps the batch and the channels."""
        keeps_graph = torch.is_grad_enabled()
        scene = capture.new_zeros(*capture.shape[:-2], *self.scene_size).requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad(self(scene), scene, capture, create_graph=keeps_graph)[0]

    def solve_normal(self, target: Tensor, weight: Tensor | float, steps: int = 50) -> Tensor:
        """(AᵀA + weight · I)⁻¹ target: in closed form, or else by conjugate gradients."""
        return conjugate_gradients(lambda x: self.adjoint(self(x)) + weight * x, target, steps)

    def __matmul__(self, first: "Operator") -> "Compose":
        return Compose(self, first)

    def hold(self, name: str, values: Tensor) -> None:
        """Keep a tensor that moves with the operator, and is trained if it is a `Parameter`."""
        if isinstance(values, nn.Parameter):
            self.register_parameter(name, values)
        else:
            self.register_buffer(name, values)

    def derive[Derived](self, name: str, source: Tensor, make: Callable[[], Derived]) -> Derived:
        """Made once for each state of `source`; for one that is being learned, at each call."""
        if source.requires_grad or source.is_inference():
            return make()
        state = source._version, source.device, source.dtype, torch.is_inference_mode_enabled()
        held = self._derived.get(name)
        if held is None or held[0] is not source or held[1] != state:
            held = self._derived[name] = source, state, make()
        return held[2]

    def expect(self, pictures: Tensor, size: Size) -> Tensor:
        """The pictures, which must have this size: transforms would pad or cut them unasked."""
        if size_of(pictures) != size:
            shapes = f"(..., C, {size[0]}, {size[1]}), not {tuple(pictures.shape)}"
            raise SettingsError(f"this {type(self).__name__} takes {shapes}")
        return pictures

    def extra_repr(self) -> str:
        return f"{self.scene_size} -> {self.size}"


class Compose(Operator):
    """y = second(first(x))."""

    def __init__(self, second: Operator, first: Operator) -> None:
        if first.size != second.scene_size:
            raise SettingsError(f"{first!r} does not give the size that {second!r} takes")
        super().__init__(first.scene_size, second.size)
        self.first, self.second = first, second

    def forward(self, scene: Tensor) -> Tensor:
        return self.second(self.first(scene))

    def adjoint(self, capture: Tensor) -> Tensor:
        return self.first.adjoint(self.second.adjoint(capture))


class Shade(Operator):
    """y = gain · x, pixel by pixel: vignetting, a sensor's uneven gain, or a mask of valid pixels.

    Args:
        gain: (H, W), or any shape that ends so and broadcasts to the scene's.
    """

    gain: Tensor

    def __init__(self, gain: Tensor) -> None:
        super().__init__(size_of(gain), size_of(gain))
        self.hold("gain", gain)

    def forward(self, scene: Tensor) -> Tensor:
        return self.expect(scene, self.size) * self.gain

    def adjoint(self, capture: Tensor) -> Tensor:
        return self(capture)

    def solve_normal(self, target: Tensor, weight: Tensor | float, steps: int = 50) -> Tensor:
        return target / (self.gain.square() + weight)
