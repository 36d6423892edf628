"""Writing files so that a reader sees the old one or the whole new one, never a part."""

import contextlib
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import BaseFileLock, FileLock

LOCK_NAME = ".lineament.lock"
_ABANDONED_SECONDS = 600


@contextlib.contextmanager
def hidden_path(folder: Path, meant: Path) -> Iterator[Path]:
    """A path to write to and then rename. What is still there at the end is removed.

    Errors about it name the file that is `meant`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".lineament-{uuid.uuid4().hex}.partial"
    try:
        yield partial
    except OSError as error:
        named = error.filename and not str(error.filename).endswith(".partial")
        raise OSError(
            error.errno, error.strerror, error.filename if named else str(meant)
        ) from error
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` if all goes well."""
    with hidden_path(path.parent, path) as partial:
        yield partial
        partial.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def sweep(folder: Path) -> None:
    """Remove what killed runs left half written. A running one touches its file all the time."""
    for partial in folder.rglob(".lineament-*.partial"):
        with contextlib.suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


def alone_in(folder: Path) -> BaseFileLock:
    """Runs that share a folder take turns within this lock."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / LOCK_NAME, poll_interval=0.01)
