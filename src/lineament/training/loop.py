"""The one training loop: resumable, seeded, and the same on every device."""

import contextlib
import copy
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from lineament.devices import autocast
from lineament.errors import SettingsError
from lineament.networks.weight_files import grow, load_state
from lineament.training.checkpoints import (
    Sources,
    not_this_recipes,
    read_checkpoint,
    save_checkpoint,
)
from lineament.training.distributed import from_leader, is_leader, join
from lineament.training.muon import Muon
from lineament.training.pool import Pool, packed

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
        """One example, made on the CPU from nothing but `rng`, and with no network."""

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
    rate: float | None = None
    """The highest learning rate; by default the recipe's."""
    reuse: int = 1
    """How often each example is used, on average: a GPU learns faster than cores make them."""
    grow: bool = False
    """Add the parts that the refiner or the encoder can gain."""


@dataclass(frozen=True)
class Report:
    step: int
    loss: float
    """Of this process's share of the batch."""
    validation: dict[str, float]
    """Empty, except on the steps that save a checkpoint."""


class _Samples(Dataset[tuple[Tensor, ...]]):
    def __init__(self, recipe: Recipe, seed: int) -> None:
        # Workers may get this by pickle, so the networks, which are on the device, stay behind.
        sampler = copy.copy(recipe)
        for name in [name for name, part in vars(sampler).items() if isinstance(part, nn.Module)]:
            delattr(sampler, name)
        self.sample, self.seed = sampler.sample, seed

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


class _Loss(nn.Module):
    """DistributedDataParallel shares the gradients of what a module's `forward` computes."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.network, self._loss = recipe.network, recipe.loss

    def forward(self, *batch: Tensor) -> Tensor:
        return self._loss(*batch)


def train(
    recipe: Recipe,
    plan: Plan,
    checkpoint: Path,
    device: torch.device,
    sources: Sources | None = None,
) -> Iterator[Report]:
    """Train `recipe.network` from the checkpoint, if there is one, and report each step.

    Under torchrun, each process takes its share of every batch.
    """
    rank, processes = join(device)
    if plan.batch % processes:
        raise SettingsError(f"a batch of {plan.batch} cannot be shared by {processes} processes")
    if plan.batch // processes % plan.reuse:
        raise SettingsError(f"--reuse must divide each process's batch, {plan.batch // processes}")
    state = from_leader(
        read_checkpoint(checkpoint) if is_leader() and checkpoint.exists() else None
    )
    network = recipe.network
    if plan.grow:
        grow(network)
    with _as_this_recipes(checkpoint):
        if state:  # First, since the network may grow to hold it.
            load_state(network, state["network"])
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = _Optimiser(network, recipe.muon)
    with _as_this_recipes(checkpoint):
        done = _resume(state, optimiser) if state else 0
    fresh, pool = plan.batch // plan.reuse, Pool(plan.reuse, plan.seed + done)
    batches = DataLoader(
        _Samples(recipe, plan.seed),
        fresh // processes,
        sampler=range(done * fresh + rank, plan.steps * fresh, processes),
        num_workers=plan.workers,
        collate_fn=packed if plan.reuse > 1 else None,
        pin_memory=device.type == "cuda",
        # Any other way gives each worker its own copy of the faces.
        multiprocessing_context="fork" if plan.workers and sys.platform == "linux" else None,
        worker_init_fn=_one_thread,
        prefetch_factor=8 if plan.workers else None,  # A few examples take 30 times as long.
    )
    loss_of: Callable[..., Tensor] = recipe.loss
    if processes > 1:
        loss_of = DistributedDataParallel(_Loss(recipe))
    loss_of = torch.compile(loss_of, dynamic=False) if plan.compile else loss_of
    started = saved = time.monotonic()
    for step, batch in enumerate(batches, done + 1):
        network.zero_grad()
        with autocast(device):
            loss = loss_of(*pool.batch([part.to(device, non_blocking=True) for part in batch]))
        loss.backward()
        is_finite = nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite()
        value = loss.item()  # Before the optimiser's work is queued, or this would wait for it.
        if is_finite:
            remaining = (plan.steps - step + 1) / (_DECAY_SHARE * plan.steps)
            optimiser.step((plan.rate or recipe.rate) * min(step / _WARM_UP_STEPS, 1, remaining))

        now = time.monotonic()
        out_of_time = plan.minutes is not None and from_leader(now - started > 60 * plan.minutes)
        validation = {}
        if is_leader() and (out_of_time or step == plan.steps or now - saved > _SAVE_SECONDS):
            save_checkpoint(
                checkpoint,
                step=step,
                network=network.state_dict(),
                optimiser=[part.state_dict() for part in optimiser.parts],
                sources=sources or {},
            )
            with torch.no_grad(), autocast(device):
                network.eval()
                validation = recipe.validate()
                network.train()
            saved = now
        yield Report(step, value, validation)
        if out_of_time:
            return


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(1)


def _resume(state: dict[str, Any], optimiser: _Optimiser) -> int:
    for part, saved in zip(optimiser.parts, state["optimiser"], strict=True):
        # Parts that the network has gained come last, and start with no momentum.
        saved["param_groups"][0]["params"] = list(range(len(part.param_groups[0]["params"])))
        part.load_state_dict(saved)
    return int(state["step"])


@contextlib.contextmanager
def _as_this_recipes(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise not_this_recipes(checkpoint) from error
