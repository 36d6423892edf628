"""Which device runs the networks, and at which precision."""

import torch

from lineament.errors import SettingsError


def choose_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", CUDA where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SettingsError(f"device {name!r} is not available; try cpu") from error


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is ten times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """Mixed precision for training, where it is faster."""
    return torch.autocast(device.type, torch.bfloat16, fast_dtype(device) == torch.bfloat16)
