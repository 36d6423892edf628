"""Keeping the decoders' warnings from the user, who gets one line about each fault."""

import contextlib
import logging
import threading
import warnings
from collections.abc import Iterator

for _decoder in ("tifffile", "imagecodecs", "PIL"):  # With no handler, Python prints their logs.
    logging.getLogger(_decoder).addHandler(logging.NullHandler())

_lock = threading.Lock()
_inside: list[object] = []
_silence = contextlib.ExitStack()


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    """`warnings.catch_warnings` alone goes wrong when threads overlap in it."""
    with _lock:
        if not _inside:
            _silence.enter_context(warnings.catch_warnings(action="ignore"))
        _inside.append(None)
    try:
        yield
    finally:
        with _lock:
            _inside.pop()
            if not _inside:
                _silence.close()
