"""Writing files so that a reader sees the old one or the whole new one, never a part."""

import contextlib
import os
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

_ABANDONED_SECONDS = 600


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".lineament-{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def sweep(folder: Path) -> None:
    """Remove what killed runs left half written. A running one touches its file all the time."""
    for partial in folder.rglob(".lineament-*.partial"):
        with contextlib.suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


@contextlib.contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Runs that share a folder take turns here, where the system can lock one."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            held.callback(os.close, handle)
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield
