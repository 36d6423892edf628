"""A camera as plain data for a record, with hashes in place of arrays and files."""

import hashlib
from dataclasses import fields, is_dataclass
from pathlib import Path

from pydantic import JsonValue
from torch import Tensor, nn


def describe(value: object) -> JsonValue:
    if is_dataclass(value):
        return {entry.name: describe(getattr(value, entry.name)) for entry in fields(value)}
    if isinstance(value, nn.Module):
        return {name: describe(part) for name, part in value.state_dict().items()}
    if isinstance(value, Path):
        return hashlib.sha256(value.read_bytes()).hexdigest()
    if isinstance(value, Tensor):
        return hashlib.sha256(value.numpy(force=True).tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return [describe(part) for part in value]
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    return value if value is None or isinstance(value, bool | str) else float(value)  # type: ignore[arg-type]
