"""Lets whoever started a long read pause it or end it, between its steps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[], None] | None] = ContextVar("listener", default=None)


@contextmanager
def polled_by(listener: Callable[[], None]) -> Iterator[None]:
    """In this block, reading calls `listener` every few milliseconds. It may wait, or raise."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def poll() -> None:
    if listener := _listener.get():
        listener()
