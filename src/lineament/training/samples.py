"""The generator's own faces, with the styles that made them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lineament.files.atomic import write_atomically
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
    if store.exists():
        stored = safetensors.numpy.load_file(store)
        if len(stored["styles"]) == count:
            return Samples(stored["pictures"], stored["styles"])
    rng = np.random.default_rng(0)
    styles = generator.style(torch.from_numpy(rng.standard_normal((count, STYLE))))
    truncation = torch.from_numpy(rng.uniform(0.75, 1, (count, 1))).to(styles)
    styles = styles.mean(0).lerp(styles, truncation)
    pictures = np.empty((count, 256, 256, 3), np.uint8)
    for index in track(range(count), "Drawing samples"):
        style = styles[index : index + 1]
        face = generator.render(generator.features(style), style).float()
        pictures[index] = to_bytes(F.avg_pool2d(face, 4)[0] / 2 + 0.5)
    samples = Samples(pictures, styles.float().cpu().numpy())
    write_atomically(store, safetensors.numpy.save(vars(samples)))
    return samples
