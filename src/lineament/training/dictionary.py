"""The recipe for UHSR's coupled dictionary."""

import numpy as np
import torch
from torch import Tensor

from lineament.cameras.distant import DistantCamera
from lineament.errors import SettingsError
from lineament.pixels import to_grey
from lineament.sparse.dictionary import CoupledDictionary, learn_atoms, paired_vectors
from lineament.training.faces import FaceSet, Track, quietly
from lineament.training.variation import Rng, log_uniform

_SIDES = (16, 72)
_PER_FACE = 50
_BATCH = 1024


def train_dictionary(
    dictionary: CoupledDictionary,
    faces: FaceSet,
    patches: int,
    epochs: int,
    seed: int = 0,
    track: Track = quietly,
) -> None:
    count = len(dictionary.atoms)
    if patches < count:
        raise SettingsError(f"{count} atoms need at least as many patches")
    rng = np.random.default_rng(seed)
    draws = track(range(-(-patches // _PER_FACE)), "Cutting patches")
    vectors = torch.cat([_draw(faces, dictionary.side, rng) for _ in draws])
    orders = [torch.from_numpy(rng.permutation(len(vectors))) for _ in range(epochs)]
    batches = (vectors[rows] for rows in track(torch.cat(orders).split(_BATCH), "Learning atoms"))
    dictionary.atoms.copy_(learn_atoms(batches, vectors[orders[-1][-count:]], dictionary.weight))


def _draw(faces: FaceSet, side: int, rng: Rng) -> Tensor:
    """Patches of one face and its low-resolution twin, mostly from the face itself."""
    sharp, size = to_grey(faces.draw(rng)[0]), round(log_uniform(rng, *_SIDES))
    vectors = paired_vectors(sharp, DistantCamera((size, size)).capture(sharp, rng), side)
    across = round(len(vectors) ** 0.5)
    row, column = rng.normal(0.5, 0.17, (2, _PER_FACE)).clip(0, 0.999) * across
    return vectors[row.astype(int) * across + column.astype(int)]
