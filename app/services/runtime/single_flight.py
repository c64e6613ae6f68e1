"""Work that many wait for together, and that may hang: no pool's thread is spent on it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


class SingleFlight:
    def __init__(self, name: str) -> None:
        self._name = name
        self._under_way: dict[Hashable, Future[Any]] = {}

    def __len__(self) -> int:
        return len(self._under_way)

    def submit(self, key: Hashable, work: Callable[[], T]) -> Future[T]:
        """However many ask under one key, it is done once, on a thread of its own.

        That acts as the first who asked, so a key must tell projects apart.
        """

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                del self._under_way[key]
                future.set_exception(error)
            else:
                del self._under_way[key]
                future.set_result(result)

        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # so that one who stops waiting cancels no other
        if (shared := self._under_way.setdefault(key, future)) is future:
            threading.Thread(None, copy_context().run, self._name, [run], daemon=True).start()
        return shared
