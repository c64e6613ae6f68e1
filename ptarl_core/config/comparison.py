"""Which algorithms a comparison trains, and with what."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field, ValidationError

from ptarl_core.base.ranking import Metric
from ptarl_core.classical import METHODS
from ptarl_core.config.problem import ProblemConfig
from ptarl_core.config.training import Algorithm, Recipe, TrainConfig
from ptarl_core.errors import ConfigError, explain, listing
from ptarl_core.networks.params import PSpaceParams
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.schema import Column

_NETWORKS: list[Algorithm] = ["backbone", "ptarl"]
_FOR_NETWORKS = {"recipe", "backbone", "max_epochs"}


@dataclass(frozen=True)
class Candidate:
    config: TrainConfig
    time_weight: float
    """Its claim on a time limit, beside the others'."""


class CompareConfig(ProblemConfig):
    algorithms: list[Algorithm] | None = Field(None, min_length=1, max_length=50)
    """If left out, every one that suits the task and is installed."""
    metric: Metric | None = None
    """What to rank by. If left out, `log_loss`, `rmse`, or the metric of `loss`."""
    time_limit_s: float | None = Field(None, gt=0, le=30 * 86_400)
    """Seconds for all candidates together, from when the first starts."""
    seed: int = Field(0, ge=0, lt=2**32)
    recipe: Recipe = "default"
    """For the networks, as are `backbone` and `max_epochs`."""
    backbone: str | None = None
    max_epochs: int | None = Field(None, ge=1, le=100_000)
    refit: bool = False
    blend: bool = False
    """End with one more candidate: a mean of the others, weighted on the validation rows."""
    params: dict[Algorithm, dict[str, Any]] = {}
    """Hyper-parameters, by algorithm. `backbone` takes `ptarl`'s unless it has its own."""

    def candidates(self, plan: Plan, columns: list[Column]) -> tuple[list[Candidate], list[str]]:
        """The quickest first, so that the time they leave over goes to the networks.

        With them, a warning for each algorithm that is left out.
        """
        self.check_problem(plan, columns)
        able = [
            name
            for name, method in METHODS.items()
            if method.is_installed and (method.does_regression or plan.target.classes)
        ]
        wanted = {*(self.algorithms or ())} or {*able, *_NETWORKS}
        if idle := [name for name in self.params if name not in wanted]:
            raise ConfigError(f"`params` has {listing(idle)}, which is not among the candidates.")
        configs = [self._config(name) for name in (*METHODS, *_NETWORKS) if name in wanted]
        left_out = [text for config in configs if (text := config.shortcoming())]
        for config in (fit := [c for c in configs if not c.shortcoming()]) or configs:
            config.check_plan(plan, columns)
        candidates = [Candidate(c, c.method.time_weight if c.method else 6.0) for c in fit]
        return candidates, [f"Left out: {text}." for text in left_out]

    def _config(self, algorithm: Any) -> TrainConfig:
        excluded = {"algorithms", "metric", "time_limit_s", "params", "blend"}
        shared = self.model_dump(
            exclude=excluded | _FOR_NETWORKS if algorithm in METHODS else excluded
        )
        params = self.params.get(algorithm)
        if algorithm == "backbone" and params is None:
            of_ptarl = self.params.get("ptarl", {}).items()
            params = {name: x for name, x in of_ptarl if name not in PSpaceParams.model_fields}
        try:
            return TrainConfig(**shared, algorithm=algorithm, params=params or {})
        except ValidationError as error:
            raise ConfigError(f"For {algorithm}: {explain(error)}") from None
