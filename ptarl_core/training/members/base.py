"""What a member of an ensemble must do. docs/development.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from ptarl_core.base.parts import Bundle
from ptarl_core.base.tensor_file import Arrays, under
from ptarl_core.model.ensemble import member_tensors
from ptarl_core.model.manifest import PhaseSummary
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold

PartDoer = Callable[[Bundle, Budget], Bundle]
"""A part's request -> its result."""

_PHASES = TypeAdapter(list[PhaseSummary])


@dataclass(frozen=True)
class Fitted:
    arrays: list[Arrays]
    """Each fold's, as the model file holds them. None at all if the member could not be fitted."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """What the folds' answers settled, as JSON. A refit goes by it."""
    is_cut_short: bool = False
    phases: list[PhaseSummary] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def output(self) -> Bundle:
        facts = vars(self) | {
            "arrays": len(self.arrays),
            "phases": _PHASES.dump_python(self.phases),
        }
        return Bundle(facts, member_tensors({"fold": self.arrays}))

    @classmethod
    def load(cls, output: Bundle) -> "Fitted":
        arrays = [under(f"fold/{k}", output.arrays) for k in range(output.facts["arrays"])]
        phases = _PHASES.validate_python(output.facts["phases"])
        return replace(cls(**output.facts), arrays=arrays, phases=phases)


class Member(ABC):
    """It fits arrays, from which its emitter in model/ensemble.py gives all its answers."""

    name: str
    time_share: float = 1.0
    """The most that it may take of the time that is left."""
    least_gain: float = 0.0
    """The share of the out-of-fold loss that it must save to be kept. With 0 it always is."""
    may_run_apart: bool = True
    """On another worker or thread. It must then need no GPU, and report no progress."""

    @abstractmethod
    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        """If no fold has rows to choose by, `earlier` is its fit to the folds that had."""

    def address(self, data: TrainingData, earlier: Fitted | None) -> dict[str, Any]:
        """What tells another worker which fit a part is of."""
        chosen = earlier and replace(earlier, arrays=[]).output().facts
        return {"member": self.name, "earlier": chosen, "is_for_gpu": data.is_for_gpu}

    def part_doer(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> PartDoer:
        """On that worker, which keeps it for the fit's next parts."""
        return lambda _request, budget: self.fit(data, folds, budget, earlier).output()
