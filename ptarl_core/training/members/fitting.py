"""Fits a run's members: in turn, or with the cheap ones apart while the networks train."""

from collections.abc import Callable, Mapping
from functools import partial

from ptarl_core.base.parts import Bundle
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.side_threads import side_threads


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

    awaited: dict[Member, Callable[[], Bundle]] = {}
    with side_threads(budget, 1) as start:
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
