"""UHSR's coupled dictionary: one code explains a low-resolution patch and predicts its detail."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.pixels import resize, size_of
from lineament.sparse import patches, wavelets
from lineament.sparse.lasso import lasso

ENLARGEMENT = 2
_MARGIN = 8
"""Mirrored pixels around the enlarged picture, which keep the periodic edges out of it."""
_FLAT = 0.02
"""Patches are scaled to unit length, but one that is flatter than this stays small."""
_BALANCE = 0.2
"""The weight of the high-resolution half. Codes are found without it in use, so they must not
lean on it in training."""
_CHUNK = 1024


def _pad(picture: Tensor) -> Tensor:
    height, width = size_of(picture)
    return F.pad(
        picture, (_MARGIN, _MARGIN + -width % 4, _MARGIN, _MARGIN + -height % 4), "replicate"
    )


def _cells(grey: Tensor) -> Tensor:
    return patches.to_cells(wavelets.forward(_pad(grey)[0], patches.LEVELS).bands)


def _lengths(low: Tensor) -> Tensor:
    return low.norm(dim=1, keepdim=True).clamp_min(_FLAT)


def enlarge(picture: Tensor) -> Tensor:
    """The paper's L⁻¹."""
    height, width = size_of(picture)
    return resize(picture, (ENLARGEMENT * height, ENLARGEMENT * width))


def paired_vectors(sharp: Tensor, small: Tensor, side: int) -> Tensor:
    """θ = [θy, θx] for each patch: the enlarged twin's coefficients, and what they lack."""
    enlarged = enlarge(small)
    low = patches.cut(_cells(enlarged), side)
    lost = patches.cut(_cells(resize(sharp, size_of(enlarged)) - enlarged), side)
    return torch.cat([low, _BALANCE * lost], dim=1) / _lengths(low)


def learn_atoms(batches: Iterable[Tensor], first: Tensor, weight: float) -> Tensor:
    """Eq. 5, by online dictionary learning (Mairal, Bach, Ponce and Sapiro), from `first`."""
    atoms = F.normalize(first)
    usage, fits = torch.zeros(len(atoms), len(atoms)), torch.zeros_like(atoms)
    for step, batch in enumerate(batches, 1):
        codes = lasso(batch, atoms, weight, tolerance=1e-2)
        memory = (1 - 1 / step) ** 8  # Codes from a younger dictionary count for less.
        usage, fits = memory * usage + codes.T @ codes, memory * fits + codes.T @ batch
        for k, used in enumerate(usage.diag().tolist()):
            moved = (
                atoms[k] + (fits[k] - usage[k] @ atoms) / used
                if used > 1e-4
                else batch[k % len(batch)]
            )
            atoms[k] = F.normalize(moved, dim=0)
    return atoms


class CoupledDictionary(nn.Module):
    """Each atom has a low-resolution half, Dy, and a high-resolution half, Dx."""

    def __init__(self, atoms: int = 512, side: int = 2, weight: float = 0.02) -> None:
        super().__init__()
        self.arguments = {"atoms": atoms, "side": side, "weight": weight}
        self.side, self.weight = side, weight
        self.atoms = nn.Buffer(torch.zeros(atoms, 2 * patches.CELL_VALUES * side**2))

    def predict(self, enlarged: Tensor) -> Tensor:
        """Ψ⁻¹ Θ: the detail to add to an enlarged grey picture of (1, H, W)."""
        low_half, high_half = self.atoms.chunk(2, dim=1)
        pyramid = wavelets.forward(_pad(enlarged)[0], patches.LEVELS)
        cells = patches.to_cells(pyramid.bands)
        predictions = []
        for low in patches.cut(cells, self.side).split(_CHUNK):
            lengths = _lengths(low)
            codes = lasso(low / lengths, low_half, self.weight)  # Eq. 6
            predictions.append(codes @ high_half * lengths / _BALANCE)  # Eq. 7
        predicted = torch.cat(predictions)
        overlap = patches.join(torch.ones(len(predicted), self.side**2), size_of(cells), self.side)
        bands = patches.from_cells(patches.join(predicted, size_of(cells), self.side) / overlap)
        detail = wavelets.inverse(wavelets.Pyramid(bands, torch.zeros_like(pyramid.low)))
        height, width = size_of(enlarged)
        return detail[None, _MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width]
