"""Whether people are treated alike: results in fifths by the measured lightness of their skin."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from lineament.evaluation.benchmark import Score
from lineament.evaluation.summary import grouped

_FEWEST = 10


@dataclass(frozen=True)
class Fifth:
    set: str
    condition: str
    method: str
    fifth: int
    """1 is the darkest."""
    faces: int
    lightness: tuple[float, float]
    """The range of L*. It is the picture's, so the light counts as well as the skin."""
    skin_shift: float
    identity: float
    gain: float | None
    """In identity, over the baseline."""
    mean_gain: float | None
    """That of all five."""


def fifths(scores: list[Score]) -> list[Fifth]:
    baseline = {(s.set, s.condition, s.file): s.identity for s in scores if s.method == "baseline"}
    found = []
    for key, group in grouped(scores).items():
        if len(group) < _FEWEST or group[0].identity is None or key[2] == "baseline":
            continue
        table = np.array(
            [
                (s.skin_lightness, s.skin_shift, s.identity, baseline.get((*key[:2], s.file)))
                for s in group
            ],
            float,
        )
        for number, part in enumerate(np.array_split(table[table[:, 0].argsort()], 5), 1):
            lightness, shift, identity, _ = part.T
            gains = [fmean(x[:, 2] - x[:, 3]) if baseline else None for x in (part, table)]
            span = float(lightness[0]), float(lightness[-1])
            found.append(
                Fifth(*key, number, len(part), span, fmean(shift), fmean(identity), *gains)
            )
    return found
