"""The first recipe for the encoder: regression on the generator's own features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lineament.networks.encoder import Encoder
from lineament.networks.generator import Generator
from lineament.networks.refiner import SIZE
from lineament.pixels import resize
from lineament.training.loop import held_out_batch
from lineament.training.refiner import face_weight
from lineament.training.samples import Samples
from lineament.training.variation import Rng, log_uniform, recolour


def _unexplained(features: Tensor, truth: Tensor, gains: Tensor) -> Tensor:
    """A channel matters as much as the next block amplifies it."""
    truth, effect = truth.float(), gains.float().square()
    weight = effect[..., None, None] * face_weight(truth.shape[-1]).to(effect)
    variance = (truth.var((0, 2, 3), keepdim=True) * weight).mean()
    return ((features.float() - truth).square() * weight).mean() / variance


def regression_loss(generator: Generator, encoded: Sequence[Tensor], true_style: Tensor) -> Tensor:
    """The squared error of features, at both levels, and style, as shares of their variance."""
    (features, style, *steering), own = encoded, true_style.to(generator.constant)
    truth = generator.features(own)
    finer = generator.finer_features(features, style) + sum(steering)
    feature_error = (
        _unexplained(features, truth, generator.feature_gains(own))
        + _unexplained(finer, generator.finer_features(truth, own), generator.feature_gains(own, 1))
    ) / 2
    # A batch of one has no sample variance, and NaN would cancel every step.
    spread = true_style.var(0, correction=min(len(true_style) - 1, 1)).mean().clamp_min(0.01)
    style_error = (style.float() - true_style).square().mean() / spread
    return feature_error + 0.05 * style_error


class EncoderRecipe:
    name = trains = "encoder"
    rate = 1e-3
    muon = True

    def __init__(self, generator: Generator, samples: Samples) -> None:
        generator = generator.for_gradients()
        self.generator, self.samples = generator, samples
        encoder = Encoder()
        styles = torch.tensor(samples.styles)
        features = generator.features(styles[:32].to(generator.constant)).float().cpu()
        encoder.feature_mean.copy_(features.mean((0, 2, 3))[:, None, None])
        encoder.feature_spread.copy_(features.std((0, 2, 3))[:, None, None])
        encoder.style_mean.copy_(styles.mean(0))
        self.network: nn.Module = encoder

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        face, style = self.samples.draw(rng, held_out)
        side = round(log_uniform(rng, 40, 160))
        return resize(resize(recolour(face, rng), (side, side)), (SIZE, SIZE)), style

    def loss(self, *batch: Tensor) -> Tensor:
        faces, true_style = batch
        return regression_loss(self.generator, self.network(faces), true_style)

    def validate(self) -> dict[str, float]:
        return {"unexplained": float(self.loss(*held_out_batch(self, 24)))}
