"""Calls that threads make at the same time, run as one batch. An accelerator needs that."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import torch
from torch import Tensor

Parts = tuple[Tensor, ...]
MPS_LOCK = threading.RLock()


def alone_on(device: torch.device) -> contextlib.AbstractContextManager[object]:
    """Around each use of a device. Two threads on MPS at once kill the process."""
    return MPS_LOCK if device.type == "mps" else contextlib.nullcontext()


class Batched:
    """Takes and gives one example's tensors, on the CPU.

    Nothing waits for a batch to fill: it is whatever arrived while the last one ran.
    """

    def __init__(self, function: Callable[..., Parts], device: torch.device, most: int) -> None:
        self._function, self._device, self._most = function, device, most
        self._waiting: deque[tuple[Parts, Future[Parts]]] = deque()
        self._turn = MPS_LOCK if device.type == "mps" else threading.RLock()

    def __call__(self, *example: Tensor) -> Parts:
        if self._most == 1:
            with alone_on(self._device):
                return self._run([example])[0]
        answer: Future[Parts] = Future()
        self._waiting.append((example, answer))
        with self._turn:
            while not answer.done():
                taken = [
                    self._waiting.popleft() for _ in range(min(len(self._waiting), self._most))
                ]
                try:
                    results = self._run([parts for parts, _ in taken])
                except BaseException as error:  # Each caller gets it, or it would wait for ever.
                    for _, other in taken:
                        other.set_exception(error)
                else:
                    for (_, other), result in zip(taken, results, strict=True):
                        other.set_result(result)
        return answer.result()

    def _run(self, examples: list[Parts]) -> list[Parts]:
        columns = zip(*examples, strict=True)
        batch = (torch.stack(parts) if parts[1:] else parts[0][None] for parts in columns)
        outputs = self._function(*(part.to(self._device) for part in batch))
        return list(zip(*(output.cpu() for output in outputs), strict=True))
