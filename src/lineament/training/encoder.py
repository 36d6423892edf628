"""The first recipe for the encoder: regression on the generator's own features."""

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


def regression_loss(
    generator: Generator, features: Tensor, style: Tensor, true_style: Tensor
) -> Tensor:
    """The squared error of features and style, each as a share of its variance."""
    with torch.no_grad():
        truth = generator.features(true_style.to(generator.constant)).float()
        # A channel matters as much as the next block amplifies it.
        effect = generator.feature_gains(true_style).float().square()
        weight = effect[..., None, None] * face_weight(32).to(effect)
        variance = (truth.var((0, 2, 3), keepdim=True) * weight).mean()
    feature_error = ((features.float() - truth).square() * weight).mean() / variance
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
        features, style = self.network(faces)
        return regression_loss(self.generator, features, style, true_style)

    def validate(self) -> dict[str, float]:
        return {"unexplained": float(self.loss(*held_out_batch(self, 24)))}
