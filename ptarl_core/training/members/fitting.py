"""Fits a run's members: in turn, or with the cheap ones apart while the networks train."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ptarl_core.base.callback import Quiet
from ptarl_core.base.parts import Bundle
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.members.base import Fitted, Member

_POLL_S = 0.1

_Fit = Callable[[Budget], Bundle]
_Awaited = Callable[[], Bundle]


def fit_members(
    data: TrainingData,
    members: list[Member],
    budget: Budget,
    earlier: Mapping[Member, Fitted] | None = None,
) -> dict[Member, Fitted]:
    """To the validating folds; or, with their `earlier` fits to those, to the refit's."""
    folds = data.folds.refit if earlier else data.folds.validating

    def fit(member: Member, whole: Budget) -> Bundle:
        part = whole.part(member.name, 1.0 if earlier else member.time_share)
        return member.fit(data, folds, part, earlier[member] if earlier else None).output()

    awaited: dict[Member, _Awaited] = {}
    with _side_thread(budget) as start:
        for member in members:
            part, here = budget.part(member.name), partial(fit, member, budget)
            may_leave = member.may_run_apart and part.saved is None
            if may_leave and budget.has_helpers():
                request = member.address(data, earlier[member] if earlier else None)
                offered = budget.parts.offer(Bundle(request, {}), here)
                awaited[member] = partial(budget.parts.result, offered)
            elif may_leave and data.device.type == "cuda":
                awaited[member] = start(partial(fit, member))
            else:
                part.once(here)
        for member, result in awaited.items():
            budget.part(member.name).once(result)
    return {m: Fitted.load(budget.checkpoint.outputs[budget.part(m.name).name]) for m in members}


@contextmanager
def _side_thread(budget: Budget) -> Iterator[Callable[[_Fit], _Awaited]]:
    """It runs fits in turn, and stops as the block ends. Only our own thread calls the user."""
    has_ended = threading.Event()

    def poll() -> None:
        if has_ended.is_set():
            raise CancelledError

    def start(fit: _Fit) -> _Awaited:
        future = thread.submit(fit, replace(budget, callback=Quiet(poll)))

        def result() -> Bundle:
            while not wait([future], _POLL_S).done:
                budget.callback.poll()
            return future.result()

        return result

    thread = ThreadPoolExecutor(1)
    try:
        yield start
    finally:
        has_ended.set()
        thread.shutdown(cancel_futures=True)
