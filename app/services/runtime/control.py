"""Ends long work that nobody waits for, or that would cost too much."""

import time

from app.errors import CallerGoneError, TooLargeError
from app.services.runtime.priority import Pauses, Priority

_ENOUGH_TO_JUDGE_S = 1.0


class WorkControl:
    """The work calls it now and then, with the share that is done."""

    def __init__(self, priority: Priority) -> None:
        self.is_abandoned = False
        self._pauses = Pauses(priority)
        self._budget: _Budget | None = None

    def limit_cost(self, max_s: float, remedy: str) -> None:
        self._budget = _Budget(max_s, remedy)

    def lift_limit(self) -> None:
        self._budget = None

    def __call__(self, share: float | None = None) -> None:
        self._pauses.give_way()
        if self.is_abandoned:
            raise CallerGoneError("The request was broken off.")
        if self._budget and share is not None:
            self._budget.check(share)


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
