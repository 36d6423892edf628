"""The recipe for the landmark network."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.faces.alignment import EYE_SPAN, Square
from lineament.networks.landmarks import SIDES, WINDOW, LandmarkNetwork, cell_centres
from lineament.training.faces import FaceSet
from lineament.training.loop import held_out_batch
from lineament.training.scenes import clutter, cut_off, paste, spoil
from lineament.training.variation import Rng, log_uniform

_ABSENT, _PRESENT, _BORDERLINE = 0, 1, 2


class LandmarkRecipe:
    name = trains = "landmarks"
    rate = 1e-3
    muon = True

    def __init__(self, faces: FaceSet) -> None:
        self.faces = faces
        self.network: nn.Module = LandmarkNetwork()

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        scene, points = clutter(self.faces, rng), np.zeros((7, 2))
        side, state = log_uniform(rng, *SIDES), _ABSENT
        if rng.random() < 0.62:
            turn = rng.normal(0, 0.15) if rng.random() < 0.65 else rng.uniform(-0.95, 0.95)
            spread, state, odd = 6 if rng.random() < 0.6 else 15, _PRESENT, rng.random()
            if odd < 0.07:  # Upside down is no face, so that a search can tell which way is up.
                turn, state = math.pi + rng.uniform(-1.6, 1.6), _ABSENT
            elif odd < 0.13:  # Another level of the pyramid will take these.
                side = (
                    log_uniform(rng, 16, 30) if rng.random() < 0.5 else log_uniform(rng, 135, 220)
                )
                state = _ABSENT
            elif odd < 0.2:
                side, state = (
                    rng.uniform(*((32, 44) if rng.random() < 0.5 else (96, 125))),
                    _BORDERLINE,
                )
            centre = complex(*rng.normal(WINDOW / 2, spread, 2).clip(10, WINDOW - 14))
            square = Square(centre, side).moved(turn=turn)
            scene, points = paste(scene, *self.faces.draw(rng, held_out), square, rng)
            points = np.vstack([points, square.handles()])
            if rng.random() < 0.2:
                scene = cut_off(scene, square, rng)
        elif rng.random() < 0.2:
            scene = cut_off(scene, Square(complex(WINDOW, WINDOW) / 2, side), rng)
        labels = torch.tensor(points).float(), torch.tensor(side).float(), torch.tensor(state)
        return spoil(scene, side, rng), *labels

    def _errors(self, *batch: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Per cell: logit, whether it should fire, whether that counts, and the points' error."""
        scenes, points, side, state = batch
        logits, guesses = self.network(scenes)
        side, state = side[:, None, None], state[:, None, None]
        middle = points[:, :5].mean(1)[:, None, None]
        distance = (cell_centres(logits[0]) - middle).norm(dim=-1)
        near = (distance < (0.14 * side).clamp_min(7)) & (state != _ABSENT)
        outside = (distance > 0.26 * side) | (state == _ABSENT)
        error = (guesses - points[:, None, None]).norm(dim=-1).mean(-1) / (side * EYE_SPAN)
        return logits, near, outside | (near & (state == _PRESENT)), error

    def loss(self, *batch: Tensor) -> Tensor:
        logits, near, counted, error = self._errors(*batch)
        wrong = F.binary_cross_entropy_with_logits(logits, near.float(), reduction="none")
        # A search meets thousands of empty cells for each face, so each scene's worst counts extra.
        worst = (wrong * (counted & ~near)).amax((1, 2)).mean()
        total = (wrong * counted).sum() * 0.4 + (error * near).sum() * 3
        return total / near.sum().clamp_min(8) + 2 * worst

    def validate(self) -> dict[str, float]:
        batch = held_out_batch(self, 400)
        logits, near, _, error = self._errors(*batch)
        fired, state = logits.amax((1, 2)) > 0, batch[3]
        return {
            "found": float(fired[state == _PRESENT].float().mean()),
            "false_alarms": float(fired[state == _ABSENT].float().mean()),
            "error_in_eye_spans": float(error[near].median()),
        }
