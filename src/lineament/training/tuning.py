"""The second recipe for the encoder: real faces, through the frozen generator.

The generator's own faces rarely close their eyes or hold up a hand, so an encoder that has seen
nothing else draws open eyes over shut ones. Here it also learns to put the edges of real faces
where they are, at their real strength. The generator's upper half is local, so a crop will do.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.networks.encoder import Encoder
from lineament.networks.generator import Generator
from lineament.networks.refiner import Refiner
from lineament.pixels import to_grey
from lineament.training.degradations import Pair, distant
from lineament.training.encoder import regression_loss
from lineament.training.faces import FaceSet
from lineament.training.loop import held_out_batch
from lineament.training.samples import Samples
from lineament.training.variation import Rng, misalign, recolour

_CROP = 12
"""Cells of the 32×32 feature map; each is 8 pixels of a 256-pixel face."""
_MARGIN = 8
_WEIGHTS = {
    "unexplained": 1,
    "disagreement": 0.5,
    "strength": 0.25,
    "fine_disagreement": 0.4,
    "fine_strength": 0.2,
}


def band_losses(rendering: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Over three octaves of (N, 1, H, W): how ill the edges agree, and how ill their strengths do.

    Neither rewards a blur, as a pixel loss would.
    """
    pair = torch.cat([rendering, truth], dim=1)
    disagreement = strength = pair.new_zeros(())
    for floor, window in ((0.006, 8), (0.008, 4), (0.01, 4)):
        coarse = F.avg_pool2d(pair, 2)
        a, b = (pair - F.interpolate(coarse, scale_factor=2, mode="bilinear")).unbind(1)
        moments = F.avg_pool2d(torch.stack([a * a, b * b, a * b], dim=1), window, window // 2)
        aa, bb, ab = (moments + floor**2).unbind(1)
        disagreement = disagreement + (1 - 2 * ab / (aa + bb)).mean()
        strength = strength + (aa.log() - bb.log()).abs().mean() / 2
        pair = coarse
    return disagreement / 3, strength / 3


class TuningRecipe:
    name = "tuning"
    trains = "encoder"
    rate = 3e-4
    muon = True

    def __init__(
        self,
        encoder: Encoder,
        generator: Generator,
        refiner: Refiner,
        faces: FaceSet,
        samples: Samples,
    ) -> None:
        self.network: nn.Module = encoder.train().requires_grad_()
        self.generator = generator.for_gradients()
        self.refiner, self.faces, self.samples = refiner, faces, samples

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        """One of the generator's faces and one real face, and the corner of a crop."""
        drawn, style = self.samples.draw(rng, held_out)
        real = misalign(self.faces.draw(rng, held_out)[0], rng, 1)
        # Refined faces look alike whatever the camera, and these cameras are the quickest.
        pairs = [Pair.of(*distant(recolour(face, rng), rng)) for face in (drawn, real)]
        corner = rng.normal((11, 10), 5).round().clip(0, 32 - _CROP)
        measured, hints = (
            torch.stack([p.measured for p in pairs]),
            torch.stack([p.hints for p in pairs]),
        )
        return measured, hints, style, to_grey(pairs[1].truth), torch.from_numpy(corner).long()

    def _losses(self, *batch: Tensor) -> dict[str, Tensor]:
        measured, hints, true_style, truth, corners = batch
        with torch.no_grad():
            refined, _ = self.refiner(measured.flatten(0, 1), hints.flatten(0, 1))
        encoded = self.network(refined)
        drawn, real = [x[::2] for x in encoded], [x[1::2] for x in encoded]
        top, left = corners[0].tolist()  # One for the whole batch, which is then rendered at once.
        rendering = F.avg_pool2d(self._crop(top, left, *real), 4)
        truth = truth[..., 8 * top : 8 * (top + _CROP), 8 * left : 8 * (left + _CROP)]
        inner = (..., slice(_MARGIN, -_MARGIN), slice(_MARGIN, -_MARGIN))
        disagreement, strength = band_losses(rendering[inner], truth[inner])
        # Only the generator's own faces are known at 1024 pixels.
        own = true_style.to(self.generator.constant)
        sharp = self._crop(top, left, self.generator.features(own), own)
        inner = (..., slice(4 * _MARGIN, -4 * _MARGIN), slice(4 * _MARGIN, -4 * _MARGIN))
        fine = band_losses(self._crop(top, left, *drawn)[inner], sharp[inner])
        return {
            "unexplained": regression_loss(self.generator, drawn, true_style),
            "disagreement": disagreement,
            "strength": strength,
            "fine_disagreement": fine[0],
            "fine_strength": fine[1],
        }

    def _crop(
        self, top: int, left: int, features: Tensor, style: Tensor, steering: Tensor | None = None
    ) -> Tensor:
        """The brightness of a part of the rendering, from 0 to 1."""
        features = features[..., top : top + _CROP, left : left + _CROP]
        if steering is not None:
            steering = steering[..., 2 * top : 2 * (top + _CROP), 2 * left : 2 * (left + _CROP)]
        return (
            to_grey(self.generator.render(features, style, top, left, steering).float()) / 2 + 0.5
        )

    def loss(self, *batch: Tensor) -> Tensor:
        losses = self._losses(*batch)
        return torch.stack([weight * losses[name] for name, weight in _WEIGHTS.items()]).sum()

    def validate(self) -> dict[str, float]:
        return {name: float(loss) for name, loss in self._losses(*held_out_batch(self, 24)).items()}
