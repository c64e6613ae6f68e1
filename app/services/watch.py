"""Ends long work that nobody waits for or that would cost too much, and has it give way."""

import threading
import time

from app.errors import CallerGoneError, TooLargeError

_ENOUGH_TO_JUDGE_S = 1.0
_PAUSE_OVER_WORK = 2
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.01, 0.25


class Watch:
    """The work calls it now and then, with the share that is done."""

    def __init__(self, all_clear: threading.Event) -> None:
        """`all_clear` is set while no small prediction is in hand."""
        self.is_abandoned = False
        self._all_clear = all_clear
        self._may_pause_s, self._resumed_at = _LONGEST_PAUSE_S, time.monotonic()
        self._budget: _Budget | None = None

    def limit_cost(self, max_s: float, remedy: str) -> None:
        self._budget = _Budget(max_s, remedy)

    def lift_limit(self) -> None:
        self._budget = None

    def __call__(self, share: float | None = None) -> None:
        if not self._all_clear.is_set():
            self._give_way()
        if self.is_abandoned:
            raise CallerGoneError("The request was broken off.")
        if self._budget and share is not None:
            self._budget.check(share)

    def _give_way(self) -> None:
        """A small file's reading lets go of the GIL hundreds of times, and would wait each time.

        Pauses are earned by working, so that a stream of small requests cannot halt this one.
        """
        now = time.monotonic()
        earned = self._may_pause_s + _PAUSE_OVER_WORK * (now - self._resumed_at)
        allowed, self._resumed_at = min(earned, _LONGEST_PAUSE_S), now
        if allowed >= _SHORTEST_PAUSE_S:
            self._all_clear.wait(allowed)
            self._resumed_at = time.monotonic()
        self._may_pause_s = allowed - (self._resumed_at - now)


class _Budget:
    """Of this thread's processor time, which other load does not add to."""

    def __init__(self, max_s: float, remedy: str) -> None:
        self._max_s, self._remedy = max_s, remedy
        self._first: tuple[float, float] | None = None
        """The time and share at the first step, as what came before it sets no pace."""

    def check(self, share: float) -> None:
        now = time.thread_time()
        self._first = self._first or (now, share)
        spent, done = now - self._first[0], share - self._first[1]
        if done <= 0 or share == 1 or spent < min(_ENOUGH_TO_JUDGE_S, self._max_s):
            return
        if (cost := spent / done) > self._max_s:
            raise TooLargeError(
                f"The request would take about {cost:.0f} s of processor time, over the limit of "
                f"{self._max_s:g} s (max_insight_s). {self._remedy}"
            )
