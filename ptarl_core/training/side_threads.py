"""Threads that work beside a run's own, which alone calls the run's callback."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ptarl_core.base.callback import Quiet
from ptarl_core.training.checkpoint import Budget

Start = Callable[[Callable[[Budget], Any]], Callable[[], Any]]
"""Starts some work, and gives what waits for its result."""

_POLL_S = 0.05


@contextmanager
def side_threads(budget: Budget, n_threads: int) -> Iterator[Start]:
    """Whatever is still running when the block ends is stopped."""
    has_ended = threading.Event()

    def poll() -> None:
        if has_ended.is_set():
            raise CancelledError

    def start(work: Callable[[Budget], Any]) -> Callable[[], Any]:
        future = threads.submit(work, replace(budget, callback=Quiet(poll)))

        def result() -> Any:
            while not wait([future], _POLL_S).done:
                budget.callback.poll()
            return future.result()

        return result

    threads = ThreadPoolExecutor(n_threads)
    try:
        yield start
    finally:
        has_ended.set()
        threads.shutdown(cancel_futures=True)
