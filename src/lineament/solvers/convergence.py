"""When an iterative solver stops."""

from dataclasses import dataclass, field

from torch import Tensor

_FEWEST_STEPS, _MOST_STEPS = 10, 300


@dataclass
class Convergence:
    """After exactly `steps`; with none, once each step's relative change is under `settled`."""

    steps: int | None
    settled: float
    changes: list[float] = field(default_factory=list)

    def is_reached(self, scene: Tensor, previous: Tensor) -> bool:
        """Call it once a step."""
        now, before = scene[..., ::3, :], previous[..., ::3, :]  # A third of the rows tells enough.
        self.changes.append(float((now - before).norm() / (now.norm() + 1e-20)))
        if self.steps is not None:
            return len(self.changes) >= self.steps
        is_settled = len(self.changes) > _FEWEST_STEPS and max(self.changes[-3:]) < self.settled
        return is_settled or len(self.changes) >= _MOST_STEPS
