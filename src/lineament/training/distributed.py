"""The processes that torchrun has started for one training run; without it, there is one."""

import os
import socket

import torch
from torch import distributed


def join(device: torch.device) -> tuple[int, int]:
    """This process's rank, and how many there are."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1 or "RANK" not in os.environ:
        return 0, 1
    if not distributed.is_initialized():
        if os.environ.get("LOCAL_WORLD_SIZE") == str(size):
            # All are on one machine, and both back ends would listen on the network.
            loopback = next(name for _, name in socket.if_nameindex() if name[:2] == "lo")
            for backend in ("GLOO", "NCCL"):
                os.environ.setdefault(f"{backend}_SOCKET_IFNAME", loopback)
        if device.type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return distributed.get_rank(), size


def from_leader[Value](value: Value) -> Value:
    held = [value]
    if distributed.is_available() and distributed.is_initialized():
        distributed.broadcast_object_list(held)
    return held[0]


def is_leader() -> bool:
    """The leader alone writes files and reports."""
    return os.environ.get("RANK", "0") == "0"
