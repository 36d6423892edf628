"""Means over faces, with their uncertainty."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass

from lineament.evaluation.benchmark import Score

_Z = 1.96


@dataclass(frozen=True)
class Row:
    """Each margin is half the width of a 95% confidence interval."""

    set: str
    condition: str
    method: str
    faces: int
    found: int
    identity: float | None
    identity_margin: float | None
    own_identity: float | None
    own_identity_margin: float | None
    psnr: float | None
    psnr_margin: float | None
    rank1: float | None
    sharpness: list[float] | None
    look: float | None
    measured_ipd: float | None
    residual: float | None
    ssim: float | None


def grouped(scores: list[Score]) -> dict[tuple[str, str, str], list[Score]]:
    groups = defaultdict(list)
    for score in scores:
        groups[score.set, score.condition, score.method].append(score)
    return groups


def summarise(scores: list[Score]) -> list[Row]:
    return [_row(key, group) for key, group in grouped(scores).items()]


def wilson(rate: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a rate; it holds at 0 and 1 too."""
    centre = rate + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max((centre - margin) / scale, 0), min((centre + margin) / scale, 1)


def _row(key: tuple[str, str, str], group: list[Score]) -> Row:
    def values(name: str) -> list[float]:
        return [getattr(score, name) for score in group if getattr(score, name) is not None]

    def mean(name: str) -> float | None:
        return statistics.fmean(taken) if (taken := values(name)) else None

    def margin(name: str) -> float | None:
        taken = values(name)
        return _Z * statistics.stdev(taken) / math.sqrt(len(taken)) if taken[1:] else None

    bands = zip(*(score.sharpness for score in group if score.sharpness), strict=True)
    return Row(
        *key,
        faces=len(group),
        found=sum(score.found for score in group),
        identity=mean("identity"),
        identity_margin=margin("identity"),
        own_identity=mean("own_identity"),
        own_identity_margin=margin("own_identity"),
        psnr=mean("psnr"),
        psnr_margin=margin("psnr"),
        rank1=mean("rank1"),
        sharpness=[statistics.geometric_mean(max(x, 1e-3) for x in band) for band in bands] or None,
        look=mean("look"),
        measured_ipd=mean("measured_ipd"),
        residual=mean("residual"),
        ssim=mean("ssim"),
    )
