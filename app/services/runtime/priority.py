"""Has long work pause for the event loop and for small predictions.

Those let go of the GIL hundreds of times a request, and would wait for every busy thread each time.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

_BEAT_S = 0.005
_LATE_S = 0.01
_PAUSE_OVER_WORK = 3
_LONGEST_PAUSE_S = 0.25


class Priority:
    """The event loop writes it, and other threads read it."""

    def __init__(self) -> None:
        self.n_small = 0
        """Small predictions in hand."""
        self._n_long, self._beat_at = 0, 0.0
        self._timer: asyncio.TimerHandle | None = None

    def is_claimed(self) -> bool:
        return self.n_small > 0 or time.monotonic() - self._beat_at > _LATE_S

    @contextmanager
    def long_work(self) -> Iterator[None]:
        """While there is any, a timer shows whether the loop keeps up."""
        self._n_long += 1
        if self._n_long == 1:
            self._beat()
        try:
            yield
        finally:
            self._n_long -= 1
            if not self._n_long and self._timer:
                self._timer.cancel()

    def _beat(self) -> None:
        self._beat_at = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(_BEAT_S, self._beat)


class Pauses:
    """Those of one piece of work. It earns them by working, so that nothing can halt it."""

    def __init__(self, priority: Priority) -> None:
        self._priority = priority
        self._earned_s, self._resumed_at = _LONGEST_PAUSE_S, time.monotonic()

    def give_way(self) -> None:
        if not self._priority.is_claimed():
            return
        now = time.monotonic()
        earned = self._earned_s + _PAUSE_OVER_WORK * (now - self._resumed_at)
        until = now + min(earned, _LONGEST_PAUSE_S)
        while time.monotonic() + _BEAT_S < until and self._priority.is_claimed():
            time.sleep(_BEAT_S)
        self._resumed_at = time.monotonic()
        self._earned_s = until - self._resumed_at
