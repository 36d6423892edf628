"""StyleGAN2 (Karras et al., 2020) and StyleGAN3 (Karras et al., 2021), frozen, in plain torch."""

import itertools
import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from lineament.errors import ModelError
from lineament.networks.pickles import Fields, read_generator
from lineament.pixels import middle

_FILTERED_CHANNELS = 16
"""StyleGAN3 filters at up to 2,098 pixels, which fits in memory a few channels at a time."""


def _dense(fields: Fields, name: str) -> nn.Linear:
    """With the equalised learning rate folded in."""
    layer = nn.Linear(1, 1, device="meta")
    for part in ("weight", "bias"):
        setattr(layer, part, nn.Parameter(fields[f"{name}.{part}"] * fields[f"{name}.{part}_gain"]))
    return layer


def _activate(x: Tensor, limit: float | None = None) -> Tensor:
    x = F.leaky_relu(x, 0.2) * math.sqrt(2)
    return x if limit is None else x.clamp(-limit, limit)


def _filter(
    x: Tensor, taps: Tensor, up: int = 1, down: int = 1, margins: tuple[int, ...] = (0, 0, 0, 0)
) -> Tensor:
    """Put in zeros, pad or crop, convolve, and drop samples. 1-D taps serve both axes."""
    if taps.dim() == 2:
        passes = [(taps, (up, up), (down, down), margins)]
    else:
        passes = [
            (taps[None], (1, up), (1, down), (*margins[:2], 0, 0)),
            (taps[:, None], (up, 1), (down, 1), (0, 0, *margins[2:])),
        ]
    channels = x.shape[1]
    for kernel, ups, downs, (left, right, top, bottom) in passes:
        if up == 1:
            weight = kernel.flip(0, 1).expand(channels, 1, -1, -1)
            x = F.conv2d(F.pad(x, (left, right, top, bottom)), weight, None, downs, groups=channels)
            continue
        # A transposed convolution never multiplies the zeros. It gives the full overlap.
        weight = (kernel * math.prod(ups)).expand(channels, 1, -1, -1)
        x = F.conv_transpose2d(x, weight, stride=ups, groups=channels)
        rows, columns = kernel.shape
        sides = left - columns + 1, right - columns + ups[1], top - rows + 1, bottom - rows + ups[0]
        x = F.pad(x, sides)
    return x


def _recomputed(step: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Keeps only the step's inputs for the backward pass."""
    needed = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    return checkpoint(step, *inputs, use_reentrant=False) if needed else step(*inputs)


class _Modulated(nn.Module):
    """A convolution whose input channels a style scales."""

    def __init__(self, fields: Fields, name: str) -> None:
        super().__init__()
        self.affine = _dense(fields, f"{name}.affine")
        self.weight = nn.Parameter(fields[f"{name}.weight"].contiguous())
        self.bias = nn.Parameter(fields[f"{name}.bias"][:, None, None])
        self.limit: float | None = fields[f"{name}.conv_clamp"]

    def demodulation(self, scale: Tensor) -> Tensor:
        power = scale.square() @ self.weight.square().sum((2, 3)).T
        return (power + 1e-8).rsqrt()[..., None, None]


class _Colours(_Modulated):
    def __init__(self, fields: Fields, name: str) -> None:
        super().__init__(fields, name)
        self.gain = (self.weight.shape[1] * float(fields.get(f"{name}.magnitude_ema", 1))) ** -0.5

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        x = F.conv2d(x * (self.affine(style) * self.gain)[..., None, None], self.weight) + self.bias
        return x if self.limit is None else x.clamp(-self.limit, self.limit)


class _NoisyLayer(_Modulated):
    """StyleGAN2's, with its stored noise. Given taps, it doubles the resolution."""

    def __init__(self, fields: Fields, name: str, taps: Tensor | None = None) -> None:
        super().__init__(fields, name)
        noise = fields.get(f"{name}.noise_const", torch.zeros(()))
        self.noise = nn.Buffer(noise * fields.get(f"{name}.noise_strength", 0))
        self.taps = None if taps is None else nn.Buffer(taps)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        scale = self.affine(style)
        x = x * scale[..., None, None]
        if self.taps is None:
            x = F.conv2d(x, self.weight, padding=1)
        else:
            x = F.conv_transpose2d(x, self.weight.transpose(0, 1), stride=2)
            margins = (len(self.taps) - 1) // 2, (len(self.taps) - 2) // 2
            x = _filter(x, 4 * self.taps, margins=margins * 2)
        return _activate(x * self.demodulation(scale) + self.noise + self.bias, self.limit)


class _AliasFreeLayer(_Modulated):
    """StyleGAN3's: its non-linearity works at a finer sampling, between two low-pass filters."""

    def __init__(self, fields: Fields, name: str) -> None:
        super().__init__(fields, name)
        self.weight.data /= self.weight.data.square().mean((1, 2, 3), keepdim=True).sqrt()
        self.gain = float(fields[f"{name}.magnitude_ema"]) ** -0.5
        self.up, self.down = fields[f"{name}.up_factor"], fields[f"{name}.down_factor"]
        self.up_taps = nn.Buffer(fields[f"{name}.up_filter"])
        self.down_taps = nn.Buffer(fields[f"{name}.down_filter"])
        self.margins = tuple(fields[f"{name}.padding"])

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        scale = self.affine(style)
        scale = scale * scale.square().mean(1, keepdim=True).rsqrt()
        x = F.conv2d(x * scale[..., None, None], self.weight, padding=self.weight.shape[-1] - 1)
        x = torch.addcmul(self.bias, x, self.demodulation(scale) * self.gain)
        return torch.cat([_recomputed(self._bend, p) for p in x.split(_FILTERED_CHANNELS, 1)], 1)

    def _bend(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        x = _activate(_filter(x, self.up_taps, self.up, margins=self.margins), self.limit)
        return _filter(x, self.down_taps, down=self.down)


class _Waves(nn.Module):
    """StyleGAN3's input: plane waves, which the first style turns and shifts."""

    def __init__(self, fields: Fields, name: str) -> None:
        super().__init__()
        self.affine = _dense(fields, f"{name}.affine")
        weight = fields[f"{name}.weight"]
        self.weight = nn.Parameter(weight / math.sqrt(len(weight)))
        self.view = nn.Buffer(fields[f"{name}.transform"])
        self.frequencies = nn.Buffer(fields[f"{name}.freqs"])
        self.phases = nn.Buffer(fields[f"{name}.phases"])
        self.rate, self.bandwidth = (fields[f"{name}.{k}"] for k in ("sampling_rate", "bandwidth"))
        side = int(fields[f"{name}.size"][0])
        self.places = nn.Buffer((torch.arange(side) - (side - 1) / 2) / self.rate)

    def forward(self, style: Tensor) -> Tensor:
        motion = self.affine(style)
        cos, sin, across, down = (motion / motion[:, :2].norm(dim=1, keepdim=True)).T[..., None]
        u, v = self.frequencies.T
        u, v = u * cos + v * sin, v * cos - u * sin
        waves = torch.stack([u, v, -u * across - v * down], dim=2) @ self.view
        u, v, shift = waves[..., None, None].unbind(2)
        beyond = (torch.hypot(u, v) - self.bandwidth) / (self.rate / 2 - self.bandwidth)
        turns = u * self.places + v * self.places[:, None] + shift + self.phases[:, None, None]
        x = torch.sin(2 * math.pi * turns) * (1 - beyond).clamp(0, 1)
        return F.conv2d(x, self.weight[..., None, None])


class StyleGan(nn.Module):
    """What the two share; `networks.generator.Synthesis` says what each method does."""

    layers: int

    def __init__(self, fields: Fields) -> None:
        super().__init__()
        names = (f"mapping.fc{index}" for index in itertools.count())
        held = itertools.takewhile(lambda name: f"{name}.weight" in fields, names)
        self.mapping = nn.ModuleList(_dense(fields, name) for name in held)
        self.latent_size: int = fields["mapping.fc0.weight"].shape[1]

    def style(self, latent: Tensor) -> Tensor:
        x = latent * (latent.square().mean(1, keepdim=True) + 1e-8).rsqrt()
        x = x.to(next(self.parameters()))
        for layer in self.mapping:
            x = _activate(layer(x))
        return x

    def synthesise(self, styles: Tensor) -> Tensor:
        raise NotImplementedError

    def synthesise_middle(self, styles: Tensor) -> Tensor:
        return middle(self.synthesise(styles))


class StyleGan2(StyleGan):
    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        if fields["synthesis.b4.architecture"] != "skip":
            raise ModelError("only StyleGAN2's usual 'skip' architecture is supported")
        self.constant = nn.Parameter(fields["synthesis.b4.const"])
        self.taps = nn.Buffer(fields["synthesis.b4.resample_filter"])
        self.convolutions, self.colours = nn.ModuleList(), nn.ModuleList()
        for level in itertools.count():
            block = f"synthesis.b{4 << level}"
            if f"{block}.conv1.weight" not in fields:
                break
            if level:
                self.convolutions.append(_NoisyLayer(fields, f"{block}.conv0", self.taps.clone()))
            self.convolutions.append(_NoisyLayer(fields, f"{block}.conv1"))
            self.colours.append(_Colours(fields, f"{block}.torgb"))
        self.layers = len(self.convolutions) + 1

    def synthesise(self, styles: Tensor) -> Tensor:
        x, picture = self.constant[None], None
        margins = (len(self.taps) + 1) // 2, (len(self.taps) - 2) // 2
        for index, layer in enumerate(self.convolutions):
            x = _recomputed(layer, x, styles[:, index])
            if index % 2 == 0:
                added = self.colours[index // 2](x, styles[:, index + 1])
                coarse = 0 if picture is None else _filter(picture, self.taps, 2, 1, margins * 2)
                picture = added + coarse
        assert picture is not None
        return picture


class StyleGan3(StyleGan):
    """Both T and R, which differ only in their kernels and filters."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(fields)
        *hidden, last = (f"synthesis.{name}" for name in fields["synthesis.layer_names"])
        self.waves = _Waves(fields, "synthesis.input")
        self.hidden = nn.ModuleList(_AliasFreeLayer(fields, name) for name in hidden)
        self.colours = _Colours(fields, last)
        self.output_scale = fields["synthesis.output_scale"]
        self.layers = len(hidden) + 2

    def synthesise(self, styles: Tensor) -> Tensor:
        x = self.waves(styles[:, 0])
        for index, layer in enumerate(self.hidden, 1):
            x = layer(x, styles[:, index])
        return self.colours(x, styles[:, -1]) * self.output_scale


def is_pickle(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(9)
    # A safetensors file starts with a length, which may look like a pickle's first byte.
    return start[:1] == b"\x80" and start[8:] != b"{"


def load_stylegan(path: Path) -> StyleGan:
    expected = f"{path} is not one of NVIDIA's StyleGAN2 or StyleGAN3 pickles"
    try:
        fields = read_generator(path)
        if fields["c_dim"]:
            raise ModelError("it needs class labels, which a generator of faces does not")
        kind = StyleGan3 if "synthesis.layer_names" in fields else StyleGan2
        network = kind(fields)
        if fields.get("img_channels", 3) != 3:
            raise ModelError("it does not draw in colour")
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    except Exception as error:  # A foreign pickle can go wrong in any way.
        raise ModelError(f"{expected}, or is damaged") from error
    return network.float().eval().requires_grad_(False)
