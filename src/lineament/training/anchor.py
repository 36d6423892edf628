"""The recipe for the anchor. Its loss is quadratic, so a few sums stand for each whole example."""

import numpy as np
import torch
from torch import Tensor, nn

from lineament.methods.refinement import evidence_on, guess
from lineament.networks.anchor import BANDS, Anchor
from lineament.networks.store import Networks
from lineament.training.degradations import random_problem
from lineament.training.faces import FaceSet, Track, quietly
from lineament.training.variation import Rng, misalign, pick, recolour

_HUE = 0.5


class AnchorRecipe:
    name = trains = "anchor"
    rate = 3e-3
    muon = True

    def __init__(self, examples: tuple[Tensor, Tensor]) -> None:
        self.network: nn.Module = Anchor()
        self.summaries, self.moments = examples

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        index = pick(len(self.summaries), rng, held_out)
        jitter = torch.from_numpy(rng.standard_normal(self.summaries.shape[1], np.float32))
        return self.summaries[index] + 0.1 * jitter, self.moments[index]

    def loss(self, *batch: Tensor) -> Tensor:
        """The share of the error that is left, with fine bands weighted up as recognisers do."""
        summaries, moments = batch
        with torch.autocast(summaries.device.type, enabled=False):
            mix = nn.functional.pad(self.network(summaries), (0, 1), value=-1)
            left = torch.einsum("ncbi,ncbij,ncbj->ncb", mix, moments, mix)
            weight = (torch.tensor([[1], [_HUE]]) * (torch.arange(BANDS) + 2)).to(left)
            before = (moments[..., 2, 2] * weight).sum((1, 2))
            return ((left * weight).sum((1, 2)) / (before + 1e-6)).mean()

    def validate(self) -> dict[str, float]:
        held = -max(len(self.summaries) // 40, 1)
        device = next(self.network.parameters()).device
        batch = self.summaries[held:].to(device), self.moments[held:].to(device)
        return {"error_left": float(self.loss(*batch))}


@torch.no_grad()
def draw_examples(
    faces: FaceSet, networks: Networks, count: int, track: Track = quietly
) -> tuple[Tensor, Tensor]:
    summaries, moments = [], []
    for number in track(range(count), "Refining examples"):
        rng = np.random.default_rng([7, number])
        face = faces.draw(rng, held_out=number >= count - count // 40)[0]
        problem, truth = random_problem(recolour(misalign(face, rng, 1), rng), rng)
        refined, resolution = guess(problem, networks)
        evidence = evidence_on(problem, refined, resolution)
        assert evidence
        summaries.append(evidence.summary(problem.hints))
        moments.append(evidence.moments(truth * problem.refiner_input[1] - refined))
    return torch.stack(summaries), torch.stack(moments)
