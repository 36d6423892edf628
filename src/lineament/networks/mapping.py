"""The mapping network, from a recogniser's template to a generator's W, and how it is fitted.

It starts as a regression on the generator's own (template, w) pairs, and is then trained on the
template loss through generator and recogniser. No real face takes part.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.generator import Synthesis
from lineament.networks.recogniser import Recogniser
from lineament.progress import tell

FIT_VERSION = 1
"""Part of a cached mapping's name: raise it when the fit gets better."""
_FLATTENING = 0.25
"""The power of W's covariance that stands for it. Its strongest directions are pose and light."""
_CAUTION, _RATE, _SHIFT_RATE = 0.3, 0.2, 0.005


@dataclass(frozen=True)
class Budget:
    """So many rounds, or as many as fit in the time."""

    title: str
    rounds: int
    minutes: float

    def __iter__(self) -> Iterator[float]:
        """The share that is spent, before each round."""
        started = time.monotonic()
        for done in range(self.rounds):
            share = max(done / self.rounds, (time.monotonic() - started) / (60 * self.minutes))
            if share >= 1 and done > 2:
                return
            tell(self.title, share)
            yield min(share, 1)


DRAWING = Budget("Fitting the mapping, 1 of 2: drawing faces", 1500, 6)
TRAINING = Budget("Fitting the mapping, 2 of 2: template loss", 2400, 14)


class Mapping(nn.Module):
    """One affine layer: on the pairs that a CPU can draw, deeper ones do worse."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.arguments = {"length": length, "width": width}
        self.centre: Tensor = nn.Buffer(torch.zeros(length))
        self.matrix: Tensor = nn.Buffer(torch.zeros(length, width))
        self.mean: Tensor = nn.Buffer(torch.zeros(width))

    def forward(self, templates: Tensor) -> Tensor:
        return self.mean + (templates - self.centre) @ self.matrix


def fit_mapping(generator: Synthesis, recogniser: Recogniser, device: torch.device) -> Mapping:
    def seen(style: Tensor) -> Tensor:
        styles = style.to(device).expand(1, generator.layers, -1)
        return generator.synthesise_middle(styles)[0].float() / 2 + 0.5

    rng, pairs = np.random.default_rng(0), []
    for _ in DRAWING:
        latent = torch.from_numpy(rng.standard_normal((1, generator.latent_size), np.float32))
        style = generator.style(latent)[0].float().cpu()
        pairs.append((torch.from_numpy(recogniser.template_of_middle(seen(style))), style))
    templates, styles = (torch.stack(parts) for parts in zip(*pairs, strict=True))
    mapping = regress(templates, styles)

    # Real faces differ in more ways than the generator's, so the targets are spread out.
    spread = F.normalize((templates - mapping.centre) @ _power(torch.cov(templates.T), -0.15))
    prior = _power(torch.cov(styles.T), _FLATTENING)
    for spent in TRAINING:
        first, second = spread[rng.integers(len(spread), size=2)]
        target = F.normalize(F.normalize(first + 0.7 * second, dim=0) + mapping.centre / 2, dim=0)
        style = mapping(target)
        size = (style - mapping.mean).norm()
        with torch.enable_grad():
            likeness = recogniser.differentiable(seen(style.requires_grad_())).cpu() @ target
            (gradient,) = torch.autograd.grad(likeness, style)
        step = F.normalize(gradient @ prior, dim=0) * size * (1 - spent)
        mapping.matrix += _RATE * torch.outer(target - mapping.centre, step)
        mapping.mean += _SHIFT_RATE * step
    return mapping


def regress(templates: Tensor, styles: Tensor) -> Mapping:
    """Fit the template as a linear function of w, and invert that.

    Regressing w on the template would shrink every face towards the average one.
    """
    (count, length), width = templates.shape, styles.shape[1]
    mapping = Mapping(length, width)
    mapping.centre, mapping.mean = templates.mean(0), styles.mean(0)
    covariance = torch.cov(styles.T)
    ridge = covariance.trace() / count * torch.eye(width)
    shared = (styles - mapping.mean).T @ (templates - mapping.centre) / count
    effect = torch.linalg.solve(covariance + ridge, shared)
    prior = _power(covariance, _FLATTENING)
    reach = effect.T @ prior @ effect
    doubt = _CAUTION / length * reach.trace() / ((effect.T @ covariance @ effect).trace() + 1e-12)
    mapping.matrix = torch.linalg.solve(
        reach + (doubt + 1e-12) * torch.eye(length), effect.T @ prior
    ).contiguous()
    return mapping


def _power(covariance: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(covariance)
    return vectors * (values / (values.mean() + 1e-20)).clamp_min(0.02) ** exponent @ vectors.T
