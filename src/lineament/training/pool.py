"""Recent examples, kept on the device, so that each can be learned from more than once."""

import torch
from torch import Tensor
from torch.utils.data import default_collate

_STEPS = 512
"""An example stays in the pool for so many steps."""


def packed(examples: list[tuple[Tensor, ...]]) -> list[Tensor]:
    """A batch with its pictures in half precision, which is still finer than 8 bits."""
    return [part.half() if part.dim() > 3 else part for part in default_collate(examples)]


class Pool:
    """Makes each batch of new examples `reuse` times as large, with earlier ones."""

    def __init__(self, reuse: int, seed: int) -> None:
        self._reuse, self._count = reuse, 0
        self._parts: list[Tensor] = []
        self._random = torch.Generator().manual_seed(seed)

    def batch(self, fresh: list[Tensor]) -> list[Tensor]:
        if self._reuse == 1:
            return fresh
        size = len(fresh[0])
        room = _STEPS * size
        self._parts = self._parts or [part.new_empty(room, *part.shape[1:]) for part in fresh]
        places = torch.arange(size) + self._count % room
        self._count += size
        shape = (size * (self._reuse - 1),)
        earlier = torch.randint(min(self._count, room), shape, generator=self._random)
        chosen = torch.cat([places, earlier]).to(fresh[0].device)
        for kept, part in zip(self._parts, fresh, strict=True):
            kept[chosen[:size]] = part
        drawn = (kept[chosen] for kept in self._parts)
        return [part.float() if part.dtype == torch.float16 else part for part in drawn]
