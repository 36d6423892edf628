"""Weights files: versioned safetensors, which hold no code."""

import contextlib
import json
from pathlib import Path
from typing import Any, cast

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from lineament.errors import ModelError
from lineament.files.atomic import write_atomically

SHIPPED = Path(__file__).with_name("weights")
WEIGHTS_VERSION = 2


class WrongWeightsError(ModelError):
    """The file holds something else."""


def save_weights(
    network: nn.Module, path: Path, half: bool = True, notes: dict[str, str] | None = None
) -> None:
    dtype = torch.float16 if half else torch.float32
    tensors = {k: v.to("cpu", dtype).contiguous() for k, v in network.state_dict().items()}
    metadata = {"version": str(WEIGHTS_VERSION), "network": type(network).__name__, **(notes or {})}
    if hasattr(network, "arguments"):  # Its shape, and the constants that belong to these weights.
        metadata["arguments"] = json.dumps(network.arguments)
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def read_notes(path: Path) -> dict[str, str]:
    """A weights file's metadata; nothing, if it is missing or no such file."""
    with (
        contextlib.suppress(safetensors.SafetensorError, OSError),
        safetensors.safe_open(path, "pt") as file,
    ):
        return file.metadata() or {}
    return {}


def load_state(network: nn.Module, state: dict[str, Tensor]) -> None:
    """A network grows to hold the state; parts that the state lacks stay as they are."""
    added = getattr(network, "ADDED", ())
    if any(name.startswith(added) for name in state):
        grow(network)
    own = {name: part for name, part in network.state_dict().items() if name.startswith(added)}
    network.load_state_dict(own | state)


def grow(network: nn.Module) -> None:
    cast(Any, network).grow()


def load_weights[Network: nn.Module](kind: type[Network], path: Path) -> Network:
    """A frozen float32 network. Safetensors hold no code, so nothing in the file can run."""
    wrong = f"{path} is not a Lineament weights file for the {kind.__name__}"
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if metadata.get("network") != kind.__name__:
            raise WrongWeightsError(wrong)
        if int(metadata["version"]) > WEIGHTS_VERSION:
            raise ModelError(f"{path} was written by a newer Lineament; upgrade to use it")
        arguments = json.loads(metadata.get("arguments", "{}"))
        # Whole numbers set its size, so they must not ask for more than the file holds.
        if any(isinstance(value, int) for value in arguments.values()):
            with torch.device("meta"):
                if (
                    sum(t.numel() for t in kind(**arguments).state_dict().values())
                    > path.stat().st_size
                ):
                    raise WrongWeightsError(wrong)
        with torch.random.fork_rng(devices=[]):  # The caller's random numbers stay as they were.
            network = kind(**arguments)
            load_state(network, safetensors.torch.load_file(path))
    except FileNotFoundError as error:
        raise ModelError(f"{path}: no such file") from error
    except (
        safetensors.SafetensorError,
        OSError,
        RuntimeError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise WrongWeightsError(f"{wrong}, or is damaged") from error
    if not all(tensor.sum().isfinite() for tensor in network.state_dict().values()):
        raise ModelError(f"{path} is damaged: it holds values that are not numbers")
    return network.eval().requires_grad_(False)
