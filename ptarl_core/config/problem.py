"""What the answers are for: the loss to learn by, and the decision that follows."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ptarl_core.base.ranking import Loss, Metric, check_metric, loss_metric
from ptarl_core.base.record import Record
from ptarl_core.errors import ConfigError, listing, quote, suggestion
from ptarl_core.preprocessing.plan import DataConfig, Plan
from ptarl_core.preprocessing.target import Label
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.schema import Column

Direction = Literal["increasing", "decreasing"]

_SKEWED = 1.5
_FEWEST_TO_JUDGE = 100
_YES = {"yes", "y", "true", "t", "1", "1.0", "+1", "positive", "pos"}
_NO = {"no", "n", "false", "f", "0", "0.0", "-1", "-1.0", "negative", "neg"}
_NEARLY_EVEN = 0.1  # how far a class's share may lie from a half


class Costs(Record):
    false_positive: float = Field(gt=0, le=1e15)
    """Of a row that is wrongly given the positive class."""
    false_negative: float = Field(gt=0, le=1e15)
    """Of a positive row that is missed."""


class ProblemConfig(DataConfig):
    class_weight: Literal["balanced"] | None = None
    """`balanced` weighs each class alike in the loss, however few its rows."""
    positive_class: Label | None = None
    """Of two classes, the one that thresholds and costs speak of. If left out: yes, true or 1,
    or else the rarer class."""
    threshold: float | None = Field(None, ge=0, le=1)
    """Predict the positive class from this probability on."""
    costs: Costs | None = None
    """Predict whichever of two classes has the lower expected cost."""
    tune_threshold: bool = False
    """For two classes: choose the decision threshold with the best validation `f1_macro`."""
    loss: Loss | None = None
    """For regression. `log` is squared error on the logarithm. If left out, `squared_error`."""
    quantile: float | None = Field(None, gt=0, lt=1)
    """With `loss: "quantile"`, the share of true values under the answer. If left out, 0.5."""
    monotone: dict[str, Direction] = {}
    """Numeric columns with which the number, or the positive class, may only rise or only fall."""

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        if sum([self.threshold is not None, self.costs is not None, self.tune_threshold]) > 1:
            raise ValueError("Give only one of threshold, costs and tune_threshold.")
        if self.quantile is not None and self.loss != "quantile":
            raise ValueError('`quantile` needs `loss: "quantile"`.')
        if self.monotone and self.loss == "quantile":
            raise ValueError("No algorithm can guarantee `monotone` under a quantile loss.")
        return self

    @property
    def quantile_level(self) -> float:
        return self.quantile or 0.5

    def ranking_metric(self, metric: Metric | None, task: str) -> Metric:
        """If none is given, the loss."""
        if metric:
            check_metric(metric, task, self.loss, has_costs=self.costs is not None)
        return metric or loss_metric(task, self.loss)

    def positive_index(self, plan: Plan) -> int:
        target = plan.target
        if self.positive_class is None:
            usual, is_clear = usual_positive(plan) if target.task == "binary" else (1, True)
            if not is_clear and self._needs_positive:
                raise ConfigError(
                    "Costs, a threshold and `monotone` speak of the positive class, and the table "
                    f"does not tell which of {listing(target.spellings or [])} that is. Name it "
                    "in `positive_class`."
                )
            return usual
        label = as_text(self.positive_class) or ""
        if (index := target.class_index(label)) is None:
            raise ConfigError(
                f"`positive_class`: the target has no class {quote(label)}. "
                + suggestion(label, target.spellings or [])
            )
        return index

    @property
    def _needs_positive(self) -> bool:
        return bool(self.costs or self.threshold is not None or self.monotone)

    def following(self, positive: Label, plan: Plan, *, has_its_settings: bool) -> Self:
        """With an earlier model's positive class, unless this is a new job that can do better."""
        usual, is_clear = usual_positive(plan)
        if self.positive_class is not None or (
            not has_its_settings and (is_clear or self._needs_positive)
        ):
            return self
        is_found = (plan.target.classes or [])[usual] == positive
        if is_found and (is_clear or not self._needs_positive):
            return self
        return self.model_copy(update={"positive_class": positive})

    def check_problem(self, plan: Plan, columns: list[Column]) -> None:
        target = plan.target
        if self.class_weight and not target.classes:
            raise ConfigError("`class_weight` needs classes, and the task is regression.")
        given = {name: getattr(self, name) is not None for name in _OF_TWO_CLASSES}
        for name, is_given in (given | {"tune_threshold": self.tune_threshold}).items():
            if is_given and target.task != "binary":
                raise ConfigError(f"`{name}` needs a binary task, not {target.task}.")
        if self.loss and target.classes:
            raise ConfigError(
                f"`loss` is for regression, and the task is {target.task}. If the target holds "
                'quantities, set `task` to "regression".'
            )
        rows = plan.labelled_rows()
        if self.loss in ("log", "poisson") and len(negative := rows[plan.y[rows] < 0]):
            raise ConfigError(
                f"Row {negative[0] + 1}: the target is {plan.y[negative[0]]:g}, and the "
                f"{self.loss} loss takes no negative one. Choose another `loss`."
            )
        self._check_monotone(plan, columns)
        self.positive_index(plan)

    def problem_warnings(self, plan: Plan) -> list[str]:
        """A loss that the target calls for."""
        y = plan.y[plan.rows["train"]]
        if self.loss or plan.target.classes or len(y) < _FEWEST_TO_JUDGE or y.min() < 0:
            return []
        deviations = y / y.max() - (y / y.max()).mean()
        if (deviations**3).mean() < _SKEWED * (deviations**2).mean() ** 1.5:
            return []
        if y.min() == 0 or (y.min() == 1 and not (y % 1).any()):
            kind = "skewed amounts with zeros" if (y % 1).any() else "skewed counts"
            advice = f'holds {kind}. `loss: "poisson"` suits those'
        else:
            advice = 'is skewed. If relative errors are what matters, `loss: "log"` suits it'
        return [f"The target {quote(plan.target.name)} {advice} better than squared error."]

    def _check_monotone(self, plan: Plan, columns: list[Column]) -> None:
        if self.monotone and plan.target.task == "multiclass":
            raise ConfigError("`monotone` needs a number or two classes to rise or fall.")
        types = {column.name: column.type for column in columns}
        for name in self.monotone:
            if name not in types:
                raise ConfigError(
                    f"`monotone`: the table has no column {quote(name)}. {suggestion(name, types)}"
                )
            if name not in plan.features or types[name] != "numeric":
                what = types[name] if name in plan.features else "no feature"
                raise ConfigError(
                    f"`monotone` takes numeric features, and {quote(name)} is {what}."
                )


def usual_positive(plan: Plan) -> tuple[int, bool]:
    """Of two classes, and whether the table leaves no doubt of it."""
    words = [text.lower() for text in plan.target.spellings or []]
    for index in (1, 0):
        if words[index] in _YES and words[1 - index] in _NO:
            return index, True
    for index in (1, 0):
        if words[index] in ("yes", "true", "1", "1.0"):  # beside 2, a 1 may be either
            return index, words[index].isalpha()
    rows = plan.labelled_rows()
    excess = float(np.mean(plan.y[rows])) - 0.5
    # Classes that are even but for chance keep their order, or each new sample could swap them.
    return int(excess < min(_NEARLY_EVEN, 1.5 / len(rows) ** 0.5)), abs(excess) >= _NEARLY_EVEN


_OF_TWO_CLASSES = ("positive_class", "threshold", "costs")
