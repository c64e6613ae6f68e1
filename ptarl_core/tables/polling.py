"""A long read goes in steps, between which whoever started it may pause it or end it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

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


def gathered(items: Iterable[T], share: Callable[[T], float]) -> Iterator[list[T]]:
    """In runs that fill one step. `share` says how much of a step an item takes."""
    held: list[T] = []
    filled = 0.0
    for item in items:
        poll()
        held.append(item)
        if (filled := filled + share(item)) >= 1:
            yield held
            held, filled = [], 0.0
    if held:
        yield held
