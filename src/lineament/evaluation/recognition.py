"""Verification and identification: each result against pictures of the same and other people."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lineament.evaluation.subjects import Subject

Numbers = NDArray[np.floating]
_FOLDS = 10
FALSE_MATCH_RATE = 0.001


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Of one set, under one condition, by one method."""

    key: tuple[str, str, str]
    probes: list[Subject]
    references: list[Subject]
    cosines: Numbers
    """(probes, references), with NaN for a picture and itself; for listed pairs, (pairs,)."""
    is_mated: NDArray[np.bool_]

    @cached_property
    def mated(self) -> Numbers:
        return np.sort(self.cosines[self.is_mated & ~np.isnan(self.cosines)])

    @cached_property
    def non_mated(self) -> Numbers:
        return np.sort(self.cosines[~self.is_mated & ~np.isnan(self.cosines)])

    def ranks(self) -> list[int | None]:
        """Each probe's own person's place among the people; None if they are not among them."""
        if self.cosines.ndim == 1:
            return [None] * len(self.probes)
        people = np.unique([other.person for other in self.references], return_inverse=True)[1]
        ranks: list[int | None] = []
        for cosines, is_mated in zip(self.cosines, self.is_mated, strict=True):
            best = np.fmax.reduce(cosines[is_mated], initial=-np.inf)
            ahead = people[(cosines >= best) & ~is_mated]
            ranks.append(1 + len(np.unique(ahead)) if np.isfinite(best) else None)
        return ranks


@dataclass(frozen=True)
class Recognition:
    set: str
    condition: str
    method: str
    mated_pairs: int
    non_mated_pairs: int
    mated: float | None
    non_mated: float | None
    non_mated_99: float | None
    equal_error_rate: float | None
    true_match_rate: float | None
    """At `FALSE_MATCH_RATE`, where there are pairs enough to tell."""
    accuracy: float | None
    """For listed pairs, by LFW's ten folds."""
    roc: list[tuple[float, float]]
    """False and true match rates."""
    identified: int
    """How many probes have their person among the references."""
    rank_curve: list[float]
    """The share of those within rank 1, 2, …"""


def recognition(comparisons: Comparisons) -> Recognition:
    mated, others = comparisons.mated, comparisons.non_mated
    error, rate, accuracy, roc = None, None, None, []
    if len(mated) and len(others):
        false, true = roc_curve(mated, others)
        error = float(np.interp(0, false + true - 1, false))
        shown = np.unique(np.searchsorted(false, [0, *np.geomspace(1e-6, 1, 120)], "right") - 1)
        roc = list(zip(false[shown].tolist(), true[shown].tolist(), strict=True))
        if len(others) * FALSE_MATCH_RATE >= 1:
            rate = float(true[false <= FALSE_MATCH_RATE].max())
        if comparisons.cosines.ndim == 1 and len(comparisons.cosines) >= _FOLDS:
            accuracy = fold_accuracy(comparisons.cosines, comparisons.is_mated)
    ranks = np.array([rank for rank in comparisons.ranks() if rank], int)
    deepest = min(len({other.person for other in comparisons.references}), 50) * bool(len(ranks))
    return Recognition(
        *comparisons.key,
        mated_pairs=len(mated),
        non_mated_pairs=len(others),
        mated=float(mated.mean()) if len(mated) else None,
        non_mated=float(others.mean()) if len(others) else None,
        non_mated_99=float(np.quantile(others, 0.99)) if len(others) else None,
        equal_error_rate=error,
        true_match_rate=rate,
        accuracy=accuracy,
        roc=roc,
        identified=len(ranks),
        rank_curve=[float((ranks <= rank).mean()) for rank in range(1, deepest + 1)],
    )


def roc_curve(mated: Numbers, non_mated: Numbers) -> tuple[Numbers, Numbers]:
    """False and true match rates as the threshold falls, from sorted cosines."""
    thresholds = np.append(np.union1d(mated, non_mated), np.inf)[::-1]
    false, true = (1 - np.searchsorted(x, thresholds) / len(x) for x in (non_mated, mated))
    return false, true


def fold_accuracy(cosines: Numbers, is_mated: NDArray[np.bool_]) -> float:
    """Each tenth of the list is judged at the threshold that is best for the rest."""
    right = 0
    for fold in np.array_split(np.arange(len(cosines)), _FOLDS):
        rest, labels = np.delete(cosines, fold), np.delete(is_mated, fold)
        levels = np.unique(rest)
        thresholds = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
        missed, refused = (np.searchsorted(np.sort(rest[x]), thresholds) for x in (labels, ~labels))
        right += int(
            ((cosines[fold] >= thresholds[(refused - missed).argmax()]) == is_mated[fold]).sum()
        )
    return right / len(cosines)
