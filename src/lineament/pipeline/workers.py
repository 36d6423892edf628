"""Work on many inputs at once, with results in the order of the inputs."""

import contextlib
import contextvars
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch

from lineament.devices import batch_size
from lineament.errors import InputError
from lineament.files.listing import is_video
from lineament.files.pictures import open_image, reading

_MOST_THREADS = 8
_LARGE = 4_000_000
"""Pixels; or bytes, for a file that is no picture."""


@dataclass(frozen=True)
class Task[State, Answer]:
    run: Callable[[State], Answer]
    """State the worker's models."""
    alone: bool = False
    """It needs much memory, so it gets the whole machine and has no company."""


class Workers[State](Protocol):
    @property
    def width(self) -> int:
        """How many tasks to keep under way."""

    def start[Answer](self, task: Task[State, Answer]) -> Callable[[], Answer]:
        """Gives what waits for the answer."""

    def close(self) -> None: ...


def in_order[State, Key, Answer](
    workers: Workers[State], tasks: Iterable[tuple[Key, Task[State, Answer] | None]]
) -> Iterator[tuple[Key, Callable[[], Answer] | None]]:
    """Each key, with what waits for its task's answer. Memory does not grow with their number."""
    started: deque[tuple[Key, Callable[[], Answer] | None]] = deque()
    try:
        for key, task in tasks:
            started.append((key, workers.start(task) if task else None))
            holds_up = task and task.alone and isinstance(workers, Threads)
            while len(started) >= (1 if holds_up else workers.width):
                yield started.popleft()
        while started:
            yield started.popleft()
    finally:
        workers.close()


class Threads[State]:
    """This machine. A face for each core is faster than all cores for each face."""

    def __init__(self, state: State, device: torch.device, tasks: int) -> None:
        self._state, self._cores = state, torch.get_num_threads()
        threads = min(self._cores, _MOST_THREADS)
        if batch_size(device) > 1:  # They fill the device's batches.
            threads = max(os.cpu_count() or 1, batch_size(device))
        threads = min(threads, tasks)
        self.width = 2 * threads if threads > 1 else 1
        self._pool = None
        if threads > 1:
            self._pool = ThreadPoolExecutor(
                threads, "lineament", _use, (max(self._cores // threads, 1),)
            )

    def start[Answer](self, task: Task[State, Answer]) -> Callable[[], Answer]:
        if self._pool and not task.alone:
            future = self._pool.submit(contextvars.copy_context().run, task.run, self._state)
            return future.result
        # It runs here when its turn comes; `in_order` starts nothing after it until then.
        return lambda: task.run(self._state)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            torch.set_num_threads(self._cores)


def _use(cores: int) -> None:
    torch.get_num_threads()  # This sets the thread up, which would undo the next line.
    torch.set_num_threads(cores)


def is_large(path: Path) -> bool:
    if is_video(path):
        return True
    with contextlib.suppress(InputError), reading(path), open_image(path) as image:
        return image.width * image.height > _LARGE
    return path.is_file() and path.stat().st_size > _LARGE
