"""The one training loop: resumable, seeded, and the same on every device."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from lineament.devices import autocast
from lineament.errors import ModelError, SettingsError
from lineament.files.atomic import write_atomically
from lineament.training.muon import Muon
from lineament.training.team import Team, leads

_CHECKPOINT_VERSION = 1
_SAVE_SECONDS = 120
_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.6


class Recipe(Protocol):
    """How one network is trained."""

    name: str
    trains: str
    """The name of the weights file."""
    network: nn.Module
    rate: float
    muon: bool
    """False trains all of it with Adam."""

    def sample(self, rng: np.random.Generator, held_out: bool = False) -> tuple[Tensor, ...]:
        """One example, made on the CPU from nothing but `rng`."""

    def loss(self, *batch: Tensor) -> Tensor: ...

    def validate(self) -> dict[str, float]:
        """Figures on faces that training never sees."""


def held_out_batch(recipe: Recipe, count: int) -> list[Tensor]:
    """The same examples at every call, on the network's device."""
    device = next(recipe.network.parameters()).device
    with torch.autocast("cpu", enabled=False):  # Cameras and solvers need float32.
        samples = [
            recipe.sample(np.random.default_rng([9, i]), held_out=True) for i in range(count)
        ]
    return [torch.stack(parts).to(device) for parts in zip(*samples, strict=True)]


@dataclass(frozen=True)
class Plan:
    steps: int
    batch: int
    minutes: float | None = None
    """Stop after this long; the same call goes on from there."""
    workers: int = 0
    seed: int = 0
    compile: bool = False
    """Fuse the step with torch.compile, which needs a C++ compiler and a minute to start."""


@dataclass(frozen=True)
class Report:
    step: int
    loss: float
    validation: dict[str, float]
    """Empty, except on the steps that save a checkpoint."""


class _Samples(Dataset[tuple[Tensor, ...]]):
    def __init__(
        self, sample: Callable[[np.random.Generator], tuple[Tensor, ...]], seed: int
    ) -> None:
        self.sample, self.seed = sample, seed

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return self.sample(np.random.default_rng([self.seed, index]))


class _Optimiser:
    """Muon for the hidden matrices, which it trains several times faster; AdamW for the rest."""

    def __init__(self, network: nn.Module, muon: bool) -> None:
        layers = [m for m in network.modules() if muon and isinstance(m, nn.Conv2d | nn.Linear)]
        self.hidden = [m.weight for m in layers if min(_matrix(m.weight).shape) >= 16]
        # Muon takes only matrices: these share their memory with the kernels.
        self.matrices = [_matrix(weight.detach()) for weight in self.hidden]
        rest = [p for p in network.parameters() if all(p is not w for w in self.hidden)]
        self.parts: list[torch.optim.Optimizer] = [Muon(self.matrices)] if muon else []
        self.parts.append(torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.0))

    def step(self, rate: float) -> None:
        for matrix, weight in zip(self.matrices, self.hidden, strict=True):
            matrix.grad = None if weight.grad is None else _matrix(weight.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            part.step()


def _matrix(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).flatten(1)


def train(recipe: Recipe, plan: Plan, checkpoint: Path, device: torch.device) -> Iterator[Report]:
    """Train `recipe.network` from the checkpoint, if there is one, and report each step.

    Under torchrun, each process takes its share of every batch.
    """
    team = Team.join(device)
    if plan.batch % team.size:
        raise SettingsError(f"a batch of {plan.batch} cannot be shared by {team.size} processes")
    network = recipe.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = _Optimiser(network, recipe.muon)
    start = team.adopt(checkpoint.read_bytes() if leads() and checkpoint.exists() else None)
    done = _resume(start, checkpoint, network, optimiser) if start is not None else 0
    if team.size > 1:
        network.load_state_dict(team.adopt({k: v.cpu() for k, v in network.state_dict().items()}))
    batches = DataLoader(
        _Samples(recipe.sample, plan.seed),
        plan.batch // team.size,
        sampler=range(done * plan.batch + team.rank, plan.steps * plan.batch, team.size),
        num_workers=plan.workers,
    )
    loss_of = torch.compile(recipe.loss, dynamic=False) if plan.compile else recipe.loss
    started = saved = time.monotonic()
    for step, batch in enumerate(batches, done + 1):
        network.zero_grad()
        with autocast(device):
            loss = loss_of(*(part.to(device) for part in batch))
        loss.backward()
        loss = team.average_gradients(network, loss)
        if nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            remaining = (plan.steps - step + 1) / (_DECAY_SHARE * plan.steps)
            optimiser.step(recipe.rate * min(step / _WARM_UP_STEPS, 1, remaining))

        now = time.monotonic()
        out_of_time = plan.minutes is not None and team.adopt(now - started > 60 * plan.minutes)
        validation = {}
        if leads() and (out_of_time or step == plan.steps or now - saved > _SAVE_SECONDS):
            _save(checkpoint, step, network, optimiser)
            with torch.no_grad(), autocast(device):
                network.eval()
                validation = recipe.validate()
                network.train()
            saved = now
        yield Report(step, loss.item(), validation)
        if out_of_time:
            return


def _save(path: Path, step: int, network: nn.Module, optimiser: _Optimiser) -> None:
    state = {
        "version": _CHECKPOINT_VERSION,
        "step": step,
        "network": network.state_dict(),
        "optimiser": [part.state_dict() for part in optimiser.parts],
    }
    stream = io.BytesIO()
    torch.save(state, stream)
    write_atomically(path, stream.getvalue())


def _resume(content: bytes, path: Path, network: nn.Module, optimiser: _Optimiser) -> int:
    try:
        state: dict[str, Any] = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        if state["version"] > _CHECKPOINT_VERSION:
            raise ModelError(f"{path} was written by a newer Lineament; upgrade to resume it")
        network.load_state_dict(state["network"])
        for part, saved in zip(optimiser.parts, state["optimiser"], strict=True):
            part.load_state_dict(saved)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{path} is not a checkpoint of this recipe; move it away") from error
    return int(state["step"])
