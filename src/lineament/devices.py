"""Which device runs the networks, at which precision, and how many faces at a time."""

import logging
import os

import torch
from torch.nn import functional as F

from lineament.errors import SettingsError

_BYTES_PER_FACE = 400_000_000
"""A generous bound on the generator's activations in half precision."""
_LARGEST_BATCH = 32


def choose_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", CUDA or MPS where a trial runs there, else the CPU."""
    # torchrun starts a process for each GPU, and none of them may go to the CPU alone.
    rank = os.environ.get("LOCAL_RANK")
    if rank and (name == "cuda" or (name == "auto" and torch.cuda.is_available())):
        name = f"cuda:{rank}"
    if name == "auto":
        for kind, backend in (("cuda", torch.cuda), ("mps", torch.mps)):
            if backend.is_available():
                try:
                    return _try_out(kind)
                except Exception as error:
                    logging.getLogger(__name__).warning("not using %s: %s", kind, _cause(error))
    if name in ("auto", "cpu"):
        return torch.device("cpu")
    try:
        return _try_out(name)
    except Exception as error:  # Each backend has errors of its own.
        raise SettingsError(
            f"device {name!r} is not available ({_cause(error)}); try cpu"
        ) from error


def _try_out(name: str) -> torch.device:
    """Run a kernel from each library that the networks use, and wait for the result.

    torch calls a CUDA card available even where it has no kernels for it, and MPS on older
    systems lacks Fourier transforms.
    """
    ones = torch.ones(1, 1, 4, 4, device=name)
    spectrum = torch.fft.rfft2(F.conv2d(ones @ ones, ones, padding=2))
    spectrum.abs().flatten().long().bincount().cpu()
    return ones.device


def _cause(error: Exception) -> str:
    """torch follows the first line with advice on debugging."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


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
