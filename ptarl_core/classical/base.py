"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ptarl_core.base.ranking import Loss
from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.scaling import Scaling
from ptarl_core.tables.table import Floats, Indices

Count = Annotated[int, Field(ge=1, le=20_000)]
Depth = Annotated[int, Field(ge=1, le=64)]
LeafSize = Annotated[int, Field(ge=1, le=1_000_000)]
Share = Annotated[float, Field(gt=0, le=1)]

FOR_MEANS: tuple[Loss, ...] = ("squared_error", "log", "poisson")
ALL_LOSSES: tuple[Loss, ...] = (*FOR_MEANS, "quantile")


class Estimator:
    """A fitted method. It answers with each class's probability, or one standardised number."""

    def answer(self, rows: Encoded) -> Floats:
        raise NotImplementedError

    def arrays(self) -> Arrays:
        raise NotImplementedError


@dataclass(frozen=True)
class Labelled:
    x: Encoded
    y: np.ndarray
    weights: Floats | None = None
    offsets: Floats | None = None
    """(n_rows, n_outputs): raw scores that boosting starts from."""

    def __getitem__(self, rows: Indices) -> "Labelled":
        return Labelled(
            self.x[rows], self.y[rows], None if self.weights is None else self.weights[rows]
        )

    def loss(self, answers: Floats) -> float:
        """Log-loss or RMSE."""
        if answers.shape[1] == 1:
            return float(np.average((answers[:, 0] - self.y) ** 2, weights=self.weights) ** 0.5)
        # A leaf that rules a class out will be smoothed, so it is not charged in full.
        of_truth = answers[np.arange(len(self.y)), self.y] + 0.02 / answers.shape[1]
        return float(np.average(-np.log(of_truth), weights=self.weights))


@dataclass(frozen=True)
class FitData:
    train: Labelled
    """Every class has a row in it."""
    validation: Labelled | None
    """None in a refit, whose params leave nothing to choose."""
    n_outputs: int
    """The classes, or 1 for regression."""
    cardinalities: list[int]
    seed: int = 0
    seconds_left: Callable[[], float] = lambda: np.inf
    """Call it often: it also raises if the run is cancelled."""
    report: Callable[[int, int, float | None], None] = lambda *_: None
    """Takes the rounds done, the most there will be, and the validation loss."""
    loss: Loss | None = None
    """`log` is in `y` already. Under `poisson`, `y` and the answers are rates with a mean of 1."""
    quantile: float = 0.5
    monotone: list[int] | None = None
    """For each number 1, -1 or 0: how the answer, or the second class, must go with it."""

    @property
    def has_classes(self) -> bool:
        return self.n_outputs > 1

    @property
    def n_threads(self) -> int:
        import torch  # only training asks, and serving must not load it

        return torch.get_num_threads()

    @property
    def library_seed(self) -> int:
        return self.seed % 2**31

    @property
    def objective(self) -> str:
        """`binary`, `multiclass`, `squared_error`, `poisson` or `quantile`."""
        if self.has_classes:
            return "binary" if self.n_outputs == 2 else "multiclass"
        return self.loss if self.loss in ("poisson", "quantile") else "squared_error"

    def directions(self, n_columns: int) -> list[int]:
        """`monotone`, for a matrix that has other columns after the numbers."""
        return [*(self.monotone or []), *[0] * n_columns][:n_columns]

    def goes_on(self, n_rounds: int, most: int, loss: float | None = None) -> bool:
        self.report(n_rounds, most, loss)
        return self.seconds_left() > 0


@dataclass(frozen=True)
class MethodFit:
    estimator: Estimator
    original: Callable[[Encoded], Floats]
    """The answers of the object that was fitted, which `estimator` must match."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """The params that the data settled."""


class Method:
    Params: ClassVar[type[Record]]
    search_space: ClassVar[SearchSpace]
    scaling: ClassVar[Scaling | None] = None
    """None keeps numbers in the user's units, with NaN for missing."""
    does_regression: ClassVar[bool] = True
    losses: ClassVar[tuple[Loss, ...]] = ("squared_error", "log")
    takes_monotone: ClassVar[bool] = False
    optional_package: ClassVar[str | None] = None
    extrapolates: ClassVar[bool] = False
    is_one_tree: ClassVar[bool] = False
    time_weight: ClassVar[float] = 2.0
    """Its claim on a comparison's time limit. A network's is 6."""

    def fit(self, data: FitData, params: Any) -> MethodFit:
        raise NotImplementedError

    def load(self, arrays: Arrays) -> Estimator:
        raise NotImplementedError

    @property
    def is_installed(self) -> bool:
        return self.optional_package is None or find_spec(self.optional_package) is not None


class BoostingParams(Record):
    n_estimators: Count = 3000
    """The most rounds. The best on the validation rows is kept."""
    learning_rate: float = Field(0.05, gt=0, le=2)
    patience: Count = 50
    """Stop after this many rounds with no better validation loss."""
    l2: float = Field(1.0, ge=0, le=1e6)
    """The penalty on the leaves' values."""
    max_features: Share = 0.6
    """The share of the features that a split may choose from."""


BOOSTING_SPACE: SearchSpace = {
    "learning_rate": Range(0.01, 0.2, log=True),
    "l2": Range(0.01, 30.0, log=True),
    "max_features": Range(0.2, 1.0),
}


def as_answers(predicted: np.ndarray, has_classes: bool) -> Floats:
    """Libraries give one probability for two classes."""
    predicted = predicted.astype(np.float64).reshape(len(predicted), -1)
    if has_classes and predicted.shape[1] == 1:
        return np.hstack([1 - predicted, predicted])
    return predicted
