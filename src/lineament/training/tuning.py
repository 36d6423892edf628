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
from lineament.training.degradations import degrade
from lineament.training.encoder import regression_loss
from lineament.training.faces import FaceSet
from lineament.training.loop import held_out_batch
from lineament.training.samples import Samples
from lineament.training.variation import Rng, misalign, recolour

_CROP = 12
"""Cells of the 32×32 feature map; each is 8 pixels of a 256-pixel face."""
_MARGIN = 8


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
        """One of the generator's faces and one real face, and the corner of the real one's crop."""
        drawn, style = self.samples.draw(rng, held_out)
        real = misalign(self.faces.draw(rng, held_out)[0], rng, 1)
        pairs = [degrade(recolour(face, rng), rng) for face in (drawn, real)]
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
        features, style = self.network(refined)
        renderings, truths = [], []
        for index, (top, left) in enumerate(corners.tolist()):
            real = slice(2 * index + 1, 2 * index + 2)
            part = features[real, :, top : top + _CROP, left : left + _CROP]
            renderings.append(
                F.avg_pool2d(self.generator.render(part, style[real], top, left).float(), 4)
            )
            truths.append(
                truth[index, :, 8 * top : 8 * (top + _CROP), 8 * left : 8 * (left + _CROP)]
            )
        inner = (..., slice(_MARGIN, -_MARGIN), slice(_MARGIN, -_MARGIN))
        rendering = to_grey(torch.cat(renderings)[inner]) / 2 + 0.5
        disagreement, strength = band_losses(rendering, torch.stack(truths)[inner])
        regression = regression_loss(self.generator, features[::2], style[::2], true_style)
        return {"unexplained": regression, "disagreement": disagreement, "strength": strength}

    def loss(self, *batch: Tensor) -> Tensor:
        losses = self._losses(*batch)
        return losses["unexplained"] + 0.5 * losses["disagreement"] + 0.25 * losses["strength"]

    def validate(self) -> dict[str, float]:
        return {name: float(loss) for name, loss in self._losses(*held_out_batch(self, 24)).items()}
