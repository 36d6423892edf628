"""The generator's own faces, with the styles that made them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lineament.devices import batch_size
from lineament.files.atomic import replacing
from lineament.networks.generator import STYLE, Generator
from lineament.pixels import from_array, to_bytes
from lineament.training.faces import Track, quietly
from lineament.training.variation import Rng, pick


@dataclass(frozen=True, eq=False)
class Samples:
    pictures: NDArray[np.uint8]
    """(N, 256, 256, 3)"""
    styles: NDArray[np.float32]

    def draw(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, Tensor]:
        index = pick(len(self.styles), rng, held_out)
        return from_array(self.pictures[index]), torch.tensor(self.styles[index])


@torch.no_grad()
def draw_samples(generator: Generator, count: int, store: Path, track: Track = quietly) -> Samples:
    """Render `count` faces, or take them from `store`, where an earlier run left them."""
    rng = np.random.default_rng(0)
    styles = generator.style(torch.from_numpy(rng.standard_normal((count, STYLE))))
    truncation = torch.from_numpy(rng.uniform(0.75, 1, (count, 1))).to(styles)
    styles = styles.mean(0).lerp(styles, truncation)
    if not store.exists() or len(np.load(store, "r")) != count:
        pictures, batch = np.empty((count, 256, 256, 3), np.uint8), batch_size(styles.device)
        for start in track(range(0, count, batch), "Drawing samples"):
            style = styles[start : start + batch]
            faces = F.avg_pool2d(generator.render(generator.features(style), style).float(), 4)
            pictures[start : start + batch] = to_bytes(
                faces.movedim(0, 1).flatten(1, 2) / 2 + 0.5
            ).reshape(-1, 256, 256, 3)
        with replacing(store) as partial, partial.open("wb") as file:
            np.save(file, pictures)
    return Samples(np.load(store, "r"), styles.float().cpu().numpy())
