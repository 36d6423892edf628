"""The processes that torchrun has started for one training run; without it, a team of one."""

import os
import socket
from dataclasses import dataclass
from typing import Self, TypeVar

import torch
from torch import Tensor, distributed, nn

Value = TypeVar("Value")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        size = int(os.environ.get("WORLD_SIZE", 1))
        if size == 1 or "RANK" not in os.environ:
            return cls()
        if not distributed.is_initialized():
            if os.environ.get("LOCAL_WORLD_SIZE") == str(size):
                # All are on one machine, and both back ends would listen on the network.
                loopback = next(name for _, name in socket.if_nameindex() if name[:2] == "lo")
                for backend in ("GLOO", "NCCL"):
                    os.environ.setdefault(f"{backend}_SOCKET_IFNAME", loopback)
            if device.type == "cuda":
                torch.cuda.set_device(device)
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        return cls(distributed.get_rank(), size)

    def adopt(self, value: Value) -> Value:
        """The leader's value."""
        held = [value]
        if self.size > 1:
            distributed.broadcast_object_list(held)
        return held[0]

    def average_gradients(self, network: nn.Module, loss: Tensor) -> Tensor:
        """Gives the mean loss."""
        if self.size == 1:
            return loss
        gradients = [p.grad for p in network.parameters() if p.grad is not None]
        flat = torch.cat([part.flatten() for part in (*gradients, loss.detach())]) / self.size
        distributed.all_reduce(flat)
        means = flat[:-1].split([gradient.numel() for gradient in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view(gradient.shape))
        return flat[-1]


def leads() -> bool:
    """The leader alone writes files and reports."""
    return os.environ.get("RANK", "0") == "0"
