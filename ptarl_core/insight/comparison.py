"""Two models on the same labelled rows, by a paired bootstrap. Neither answers from memory."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.base.ranking import HIGHER_IS_BETTER, Metric, check_metric, loss_metric
from ptarl_core.base.record import Record
from ptarl_core.errors import NotSupportedError, RowsError, quote
from ptarl_core.insight.evaluation import Answered
from ptarl_core.insight.fair_rows import fair_rows
from ptarl_core.insight.scoring import Scored
from ptarl_core.model.file import Model
from ptarl_core.model.manifest import Spec
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Indices

_SIGNIFICANCE = 0.05
_FEWEST_ROWS, _FEWEST_BLOCKS = 20, 8  # of fewer, a bootstrap is too sure
_FEWEST_DRAWS, _MOST_DRAWS = 100, 1000
_BOOTSTRAP_CELLS = 4_000_000
_ROUNDING = 1e-6
# A fold did not learn its rows, but they had a say in its class shares and in when it stopped.
# That is worth about so many rows' loss, which decides between two models that know nothing.
_FLATTERED_ROWS = 2


class Difference(Record):
    score: float | None
    other_score: float | None
    difference: float | None
    """This model's score less the other's."""
    interval: tuple[float, float] | None
    """Of 95%. Null with under 20 rows or 8 entities, or if the metric is undefined on them."""
    verdict: Literal["better", "worse", "unclear"]
    """Of this model: `unclear` unless the whole interval lies on one side of 0."""


class PrototypeDifference(Difference):
    """On the rows that this model's prototype leads. The intervals hold 95% all together."""

    index: int
    name: str
    n_rows: int


class Comparison(Difference):
    metric: Metric
    n_rows: int
    """Those that both were judged on."""
    n_out_of_fold_rows: int
    """Those of them that a model learned, and answered by a part of it that did not."""
    n_left_out_rows: int
    """The other labelled rows, on which a model that learned them would be flattered."""
    summary: str
    """Which rows were used, in words."""
    per_prototype: list[PrototypeDifference] | None
    """Null if this model has no P-Space."""


def comparable_metric(first: Spec, other: Spec, metric: Metric | None) -> Metric:
    """Refuses two models that do not answer one question."""
    questions = [(spec.target.name, bool(spec.target.classes)) for spec in (first, other)]
    if questions[0] != questions[1]:
        told = (f"{quote(s.target.name)} ({s.target.task})" for s in (first, other))
        raise NotSupportedError(
            f"These models cannot be compared: one predicts {' and the other '.join(told)}."
        )
    task, configs = first.target.task, (first.config, other.config)
    losses = {(config.loss, config.quantile_level) for config in configs}
    loss = first.config.loss if len(losses) == 1 else None
    has_costs = any(config.costs for config in configs)
    metric = metric or ("cost" if has_costs else loss_metric(task, loss))
    check_metric(metric, task, loss, has_costs=has_costs)
    return metric


def compare(
    answered: Answered, other: Answered, metric: Metric | None, models: tuple[Model, Model]
) -> Comparison:
    """By the first one's weights, and by its costs and positive class unless only the other has
    costs. `models` are those that answered."""
    spec, other_spec = answered.predictor.spec, other.predictor.spec
    metric = comparable_metric(spec, other_spec, metric)
    if len(answered.rows) != len(other.rows):
        raise RowsError("The two models find labels in different rows. Leave out those with none.")
    n_labelled, split = len(answered.rows), models[0].card.split
    answered, other, n_out_of_fold, summary = fair_rows(models, answered, other)
    ours, theirs = answered.scored, replace(other.scored, weights=answered.scored.weights)
    if other_spec.config.costs and not spec.config.costs:
        ours = _judged_like(ours, other_spec)
    else:
        theirs = _judged_like(theirs, spec)
    blocks, per_prototype = answered.blocks(split) if len(ours.y) else None, None
    doubt = _FLATTERED_ROWS * n_out_of_fold / max(len(ours.y), 1)
    if answered.leads is not None:
        sizes = np.bincount(answered.leads, minlength=len(answered.predictor.prototype_names))
        n_tests, per_prototype = max(1, int((sizes >= _FEWEST_ROWS).sum())), []
        for index, name in enumerate(answered.predictor.prototype_names):
            rows = np.flatnonzero(answered.leads == index)
            inside = None if blocks is None else blocks[rows]
            found = _difference(ours[rows], theirs[rows], metric, inside, n_tests, doubt)
            per_prototype.append(
                PrototypeDifference(index=index, name=name, n_rows=len(rows), **found)
            )
    overall = _difference(ours, theirs, metric, blocks, 1, doubt)
    if overall["interval"] is None:
        summary += " That is too few to tell which is better. Compare them on more new rows."
    return Comparison(
        metric=metric,
        n_rows=len(ours.y),
        n_out_of_fold_rows=n_out_of_fold,
        n_left_out_rows=n_labelled - len(ours.y),
        summary=summary,
        per_prototype=per_prototype,
        **overall,
    )


def _judged_like(scored: Scored, judge: Spec) -> Scored:
    spec = scored.spec
    if judge.target.task == "binary" and judge.target.spellings:
        positive = spec.target.class_index(judge.target.spellings[judge.positive])
        config = spec.config.model_copy(update={"costs": judge.config.costs})
        changes = {"config": config, "positive": spec.positive if positive is None else positive}
        spec = spec.model_copy(update=changes)
    return replace(scored, spec=spec)


def _difference(
    ours: Scored, theirs: Scored, metric: Metric, blocks: Indices | None, n_tests: int, doubt: float
) -> dict[str, Any]:
    found = dict.fromkeys(Difference.model_fields) | {"verdict": "unclear"}
    n_rows = len(ours.y)
    if not n_rows or (ours.weights is not None and not ours.weights.any()):
        return found
    scorers = ours.reweighted(metric), theirs.reweighted(metric)
    score, other_score = (scorer(ours.weights) for scorer in scorers)
    if score is None or other_score is None:
        return found
    gap, unit = score - other_score, max(abs(score), abs(other_score)) or 1.0
    found |= {"score": score, "other_score": other_score, "difference": gap}
    blocks = None if blocks is None else np.unique(blocks, return_inverse=True)[1]
    n_drawn = n_rows if blocks is None else blocks.max() + 1
    if n_rows < _FEWEST_ROWS or n_drawn < _FEWEST_BLOCKS:
        return found
    rng, gaps = np.random.default_rng(0), []
    n_draws = min(_BOOTSTRAP_CELLS // n_rows, _MOST_DRAWS) // n_tests
    for _ in range(max(n_draws, _FEWEST_DRAWS)):
        poll()
        if (weights := ours.resampled_weights(rng, blocks)).any():
            first, second = (scorer(weights) for scorer in scorers)
            gaps += [] if first is None or second is None else [(first - second) / unit]
    # From the draws' spread: the far quantiles that several tests need would take thousands.
    quantile = scipy.special.stdtrit(n_drawn - 1, 1 - _SIGNIFICANCE / n_tests / 2)
    radius = float((quantile * np.std(gaps) + doubt / n_rows) * unit)
    if abs(gap) > radius + _ROUNDING * unit:
        found["verdict"] = "better" if (gap > 0) == (metric in HIGHER_IS_BETTER) else "worse"
    return found | {"interval": (gap - radius, gap + radius)}
