"""Runs every pack's next epochs: on this worker's threads, and on any other workers.

A pack has the same number of threads wherever it runs, since that changes how sums round.
"""

import math
from functools import partial
from typing import Any

import torch

from ptarl_core.base.devices import torch_threads
from ptarl_core.base.parts import Bundle
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.loop.packs import Pack, PackEpoch, as_arrays
from ptarl_core.training.side_threads import side_threads


def run_round(
    packs: list[Pack], epochs: range, budget: Budget, address: dict[str, Any] | None
) -> list[tuple[PackEpoch, ...]]:
    """Each pack's result for each of `epochs`, or with no other worker for the first alone."""
    # Small matrices gain far more from a thread for each pack than from sharing all threads.
    n_at_once = min(len(packs), n_threads := torch.get_num_threads())
    if not packs[0].learner.rows.y.is_cpu:
        n_at_once, address = 1, None
    n_each, offered = n_threads // n_at_once, []
    if address and packs[n_at_once:] and budget.has_helpers():
        for number, pack in list(enumerate(packs))[n_at_once:]:
            facts = address | {"pack": number, "epochs": list(epochs), "n_threads": n_each}
            request = Bundle(facts, as_arrays(pack.learner.state()))
            do = partial(pack.run_part, request, budget.has_time)
            offered.append((pack, budget.parts.offer(request, do)))
        packs = packs[:n_at_once]

    def run(number: int, whole: Budget) -> list[PackEpoch]:
        has_time = whole.part("", 1 / math.ceil((len(packs) - number) / n_at_once)).has_time
        with torch_threads(n_each):
            return [packs[number].run(x, has_time) for x in (epochs if offered else epochs[:1])]

    if n_at_once == 1:
        done = [run(number, budget) for number in range(len(packs))]
    else:
        with torch_threads(n_each), side_threads(budget, n_at_once) as start:
            done = [result() for result in [start(partial(run, k)) for k in range(len(packs))]]
    done += [pack.take_part(budget.parts.result(part)) for pack, part in offered]
    return list(zip(*done, strict=True))
