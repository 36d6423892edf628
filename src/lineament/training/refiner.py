"""The recipe for the refiner."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.refiner import SIZE, Refiner
from lineament.pixels import oval, to_grey
from lineament.training.degradations import degrade
from lineament.training.faces import FaceSet
from lineament.training.loop import held_out_batch
from lineament.training.resolution import supported_resolution
from lineament.training.samples import Samples
from lineament.training.variation import Rng, misalign, recolour

_DRAWN = 0.55
"""The share of the generator's faces. Without them, a long run learns the real ones by heart."""


def face_weight(size: int) -> Tensor:
    """(size, size), with a mean of 1: most on the eyes, nose and mouth, least in the corners."""
    weight = 0.2 + oval(torch.linspace(0, 1, size), row=0.56, across=0.27, down=0.31)
    return weight / weight.mean()


def structure_loss(result: Tensor, truth: Tensor) -> Tensor:
    """One minus SSIM's contrast and structure term, over the inner face, at two scales.

    Recognisers and people read faint edges as readily as strong ones; a pixel loss does not.
    """
    pair = torch.stack([to_grey(x[..., 64:224, 48:208])[:, 0] for x in (result, truth)])
    loss = result.new_zeros(())
    for _ in range(2):
        pair = F.avg_pool2d(pair, 2)
        a, b = pair
        moments = F.avg_pool2d(torch.stack([a, b, a * a + b * b, a * b], dim=1), 2)
        mean_a, mean_b, squares, product = F.avg_pool2d(moments, 3, 1).unbind(1)
        spread = squares - mean_a**2 - mean_b**2
        loss = loss + 1 - ((2 * (product - mean_a * mean_b) + 4e-4) / (spread + 4e-4)).mean()
    return loss / 2


class RefinerRecipe:
    name = trains = "refiner"
    rate = 6e-4
    muon = True

    def __init__(self, faces: FaceSet, samples: Samples | None = None) -> None:
        self.faces, self.samples = faces, samples
        self.network: nn.Module = Refiner()
        self.weight = face_weight(SIZE)

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        if self.samples and not held_out and rng.random() < _DRAWN:
            face = self.samples.draw(rng)[0]
            face = face.flip(2) if rng.random() < 0.5 else face
        else:
            face = self.faces.draw(rng, held_out)[0]
        # Profiles are framed very badly, and no eye may be drawn just because one is due there.
        if amount := rng.choice((0, 1, 2.5, 12), p=(0.15, 0.61, 0.2, 0.04)):
            face = misalign(face, rng, amount)
        pair = degrade(recolour(face, rng), rng)
        return pair.measured, pair.hints, pair.truth

    def loss(self, *batch: Tensor) -> Tensor:
        measured, hints, truth = batch
        refined, resolution = self.network(measured, hints)
        with torch.autocast(measured.device.type, enabled=False):
            pixels = ((refined - truth).abs() * self.weight.to(truth)).mean()
            misjudged = (resolution / supported_resolution(measured, truth)).log().abs().mean()
            loss: Tensor = pixels + 0.08 * structure_loss(refined, truth) + 0.01 * misjudged
            return 10 * loss

    def validate(self) -> dict[str, float]:
        measured, hints, truth = held_out_batch(self, 64)
        refined, resolution = self.network(measured, hints)
        before, after = (
            (x.clamp(0, 1) - truth).square().mean((1, 2, 3)) + 1e-5 for x in (measured, refined)
        )
        with torch.autocast(measured.device.type, enabled=False):
            misjudged = (resolution / supported_resolution(measured, truth)).log().abs()
        return {
            "gain_db": float(10 * (before / after).log10().mean()),
            "structure": float(1 - structure_loss(refined, truth)),
            "resolution_error": float(misjudged.mean()),
        }
