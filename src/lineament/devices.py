"""Which device runs the networks, at which precision, and how many faces at a time."""

import os

import torch

from lineament.errors import SettingsError

_BYTES_PER_FACE = 400_000_000
"""A generous bound on the generator's activations in half precision."""
_LARGEST_BATCH = 32


def choose_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", CUDA or MPS where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if _mps_will_do() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun starts a process for each GPU.
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SettingsError(f"device {name!r} is not available; try cpu") from error


def _mps_will_do() -> bool:
    """Older systems lack some of what the networks use, such as Fourier transforms."""
    if not torch.mps.is_available():
        return False
    try:
        torch.fft.rfft2(torch.ones(4, 4, device="mps")).real.flatten().long().bincount().cpu()
    except (RuntimeError, TypeError):
        return False
    return True


def _has_bfloat16(device: torch.device) -> bool:
    """Natively: emulated, it is ten times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_dtype(device: torch.device) -> torch.dtype:
    """For running the networks."""
    if _has_bfloat16(device):
        return torch.bfloat16
    return torch.float16 if device.type in ("cuda", "mps") else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """Mixed precision for gradients, where it is faster. In float16 they would vanish."""
    return torch.autocast(device.type, torch.bfloat16, _has_bfloat16(device))


def batch_size(device: torch.device) -> int:
    """As many faces as half the free memory holds; a CPU is fastest with one for each core."""
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
    elif device.type == "mps":
        free = torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    else:
        return 1
    return min(max(free // (2 * _BYTES_PER_FACE), 1), _LARGEST_BATCH)
