"""A model's scores on some labelled rows, and how sure they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ptarl_core.base.ranking import METRIC_OF_LOSS
from ptarl_core.insight import metrics
from ptarl_core.insight.metrics import Metrics, Ranking
from ptarl_core.model.held_out import HeldOutPart
from ptarl_core.model.links import Link, from_link, to_link
from ptarl_core.model.manifest import Spec
from ptarl_core.model.predictor import Predictor
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Floats, Indices

_FEWEST_DRAWS, _MOST_DRAWS = 100, 400
_BOOTSTRAP_CELLS = 4_000_000
_MOST_RANKED_CELLS = 200_000  # of more than two classes, in each draw


@dataclass(frozen=True)
class Scored:
    """What the scores need of predictions, which is not a number for each row and prototype."""

    spec: Spec
    y: np.ndarray
    values: np.ndarray
    probabilities: Floats | None
    is_covered: np.ndarray | None = None
    weights: Floats | None = None

    @classmethod
    def of(
        cls, predictor: Predictor, part: HeldOutPart, y: np.ndarray, weights: Floats | None
    ) -> "Scored":
        found = part.predictions(predictor)
        return cls(predictor.spec, y, found.values, found.probabilities, part.is_covered, weights)

    def __getitem__(self, rows: Indices) -> "Scored":
        optional = self.probabilities, self.is_covered, self.weights
        selected = (None if array is None else array[rows] for array in optional)
        return Scored(self.spec, self.y[rows], self.values[rows], *selected)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def metrics(self) -> Metrics:
        if self.probabilities is None:
            return self._unranked(self.weights)
        ranked = metrics.rankings(self.y, self.probabilities, self.spec.positive)
        return self._unranked(self.weights) | metrics.ranking_metrics(ranked, self.weights)

    def loss(self) -> float:
        """The metric of the loss that the model learned by."""
        if self.probabilities is not None:
            return metrics.log_loss(self.y, self.probabilities, self.weights)
        return (
            self._unranked(self.weights)[METRIC_OF_LOSS.get(self.spec.config.loss, "rmse")] or 0.0
        )

    def reweighted(self, metric: str) -> Callable[[Floats | None], float | None]:
        """One metric, as a function of the rows' weights."""
        if self.probabilities is None:
            return lambda weights: self._unranked(weights).get(metric)
        if metric == "log_loss":
            return partial(metrics.log_loss, self.y, self.probabilities)
        if metric not in ("roc_auc", "average_precision"):
            return lambda weights: self._unranked(weights).get(metric)
        ranked = list(metrics.rankings(self.y, self.probabilities, self.spec.positive))
        return lambda weights: metrics.ranking_metrics(ranked, weights)[metric]

    def intervals(
        self, blocks: Indices | None = None, most_draws: int = _MOST_DRAWS
    ) -> dict[str, tuple[float, float]]:
        """The middle 95% of each metric over rows, or whole blocks, drawn with replacement."""
        blocks = None if blocks is None else np.unique(blocks, return_inverse=True)[1]
        n_rows, rng, found = len(self.y), np.random.default_rng(0), dict[str, list[float]]()
        n_cells, ranked, shifts = n_rows, list[Ranking](), []
        if self.probabilities is not None:
            bins, gaps = metrics.confidence_gaps(self.y, self.probabilities)
            shares = self.row_weights / self.row_weights.sum()
            n_cells = self.probabilities.size
            if n_cells <= max(_MOST_RANKED_CELLS, 2 * n_rows):
                ranked += metrics.rankings(self.y, self.probabilities, self.spec.positive)
        for _ in range(min(max(_BOOTSTRAP_CELLS // n_cells, _FEWEST_DRAWS), most_draws)):
            poll()
            weights = self.resampled_weights(
                rng, blocks if blocks is None or blocks.any() else None
            )
            if not weights.any():
                continue
            if self.probabilities is not None:
                moved = np.bincount(bins, gaps * (weights / weights.sum() - shares))
                shifts.append(np.abs(moved).sum())
            areas = metrics.ranking_metrics(ranked, weights) if ranked else {}
            for name, score in (self._unranked(weights) | areas).items():
                if score is not None:
                    found.setdefault(name, []).append(score)
        ends = {name: np.quantile(scores, [0.025, 0.975]) for name, scores in found.items()}
        if shifts:  # Noise only adds to this error, so its draws would all lie above the truth.
            error, radius = (
                np.abs(np.bincount(bins, gaps * shares)).sum(),
                np.quantile(shifts, 0.95),
            )
            ends["calibration_error"] = np.clip([error - radius, error + radius], 0, 1)
        return {name: (float(low), float(high)) for name, (low, high) in ends.items()}

    def resampled_weights(self, rng: np.random.Generator, blocks: Indices | None = None) -> Floats:
        """As if the rows, or the blocks that are numbered from 0, were drawn with replacement."""
        n = len(self.y) if blocks is None else blocks.max() + 1
        counts = np.bincount(rng.integers(n, size=n), minlength=n)
        counts = counts if blocks is None else counts[blocks]
        return counts * self.row_weights

    def baseline(self, y: np.ndarray, weights: Floats | None) -> Metrics:
        """Of one answer for all rows: by `y`, the commonest class, but for `cost` the cheapest."""
        constant = self.of_a_constant(y, weights)
        found = constant.metrics()
        if costs := self.spec.config.costs:
            share = metrics.mean(y == self.spec.positive, weights)
            flags = share * costs.false_negative > (1 - share) * costs.false_positive
            cheapest = np.full(len(self.y), self.spec.positive if flags else 1 - self.spec.positive)
            found["cost"] = replace(constant, values=cheapest)._unranked(self.weights)["cost"]
        return found

    def of_a_constant(self, y: np.ndarray, weights: Floats | None) -> "Scored":
        """With the one answer that suits `y`, the training rows' targets, in every row."""
        spec, n_rows = self.spec, len(self.y)
        if self.probabilities is not None:
            sizes = np.bincount(y, weights, spec.target.n_outputs)
            shares = np.broadcast_to(sizes / sizes.sum(), self.probabilities.shape)
            return replace(self, values=np.full(n_rows, sizes.argmax()), probabilities=shares)
        if spec.config.loss == "quantile":
            level = spec.config.quantile_level
            answer = np.quantile(y, level, weights=weights, method="inverted_cdf")
        else:
            link, scale = spec.link if spec.config.loss == "log" else "identity", np.abs(y).max()
            linked = y / scale if link == "identity" else to_link(y, link)
            middle = np.array(metrics.mean(linked, weights))
            answer = middle * scale if link == "identity" else from_link(middle, link)
        return replace(self, values=np.full(n_rows, answer), is_covered=None)

    def _unranked(self, weights: Floats | None) -> Metrics:
        y, values, config = self.y, self.values, self.spec.config
        if self.probabilities is not None:
            found = metrics.class_metrics(y, values, self.probabilities, weights)
            if costs := config.costs:
                each = np.where(y == self.spec.positive, costs.false_negative, costs.false_positive)
                found["cost"] = metrics.mean(each * (values != y), weights)
            return found
        found = metrics.regression_metrics(y, values, weights)
        if config.loss == "log":
            link: Link = "log" if self.spec.link == "log" and y.min() > 0 else "log1p"
            logs = metrics.regression_metrics(to_link(y, link), to_link(values, link), weights)
            found["log_rmse"] = logs["rmse"]
        elif config.loss == "poisson":
            found["poisson_deviance"] = metrics.poisson_deviance(y, values, weights)
        elif config.loss == "quantile":
            found["pinball_loss"] = metrics.pinball_loss(y, values, weights, config.quantile_level)
        is_covered = self.is_covered
        return found | {
            "coverage_90": None if is_covered is None else metrics.mean(is_covered, weights)
        }
