"""What long work is doing at the moment, for whoever shows it."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def tell(activity: str, share: float | None = None) -> None:
    """`share` is how much of the activity is done, where that is known."""
    if listener := _listener.get():
        listener(activity, share)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
