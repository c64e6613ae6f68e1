"""What every member of a run learns from: the folds, and the table's rows as arrays."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import torch

from ptarl_core.base.devices import resolve_device
from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.metrics import mean
from ptarl_core.model.ensemble import Ensemble
from ptarl_core.model.links import Link, to_link
from ptarl_core.model.manifest import Spec
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.preprocessing.features import SEVERAL_ROWS, as_categories
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.scaling import cut_points
from ptarl_core.preprocessing.text_fitting import with_scored_texts
from ptarl_core.tables.polling import polled_by
from ptarl_core.tables.table import Floats, Indices, Table
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.folds import Fold, Folds, learned_by
from ptarl_core.training.targets import Targets

_FARTHEST_TARGET = 1e6  # standard deviations; keeps a wild validation row within float32
_LOWEST_RATE = 1e-3  # of the mean
_NO_LIMIT = 1e100  # JSON has no infinity
_PILE = 0.03  # of the rows
_BIN_SAMPLE = 200_000
_NARROWEST_BIN = 1e-5


@dataclass(frozen=True)
class TrainingData:
    table: Table
    plan: Plan
    requested: TrainConfig
    folds: Folds
    spec: Spec
    """With the resolved config, and no member yet."""
    encoder: Encoder
    encoded: Encoded
    """Like `y` and `weights`, for every row of the table."""
    y: np.ndarray
    """Class indices; rates with a mean of 1; or else standardised numbers."""
    weights: Floats | None
    """The plan's `learning_weights`, times the classes' if those are to be balanced."""
    device: torch.device
    is_for_gpu: bool
    """Whether the recipe is the one for a GPU."""
    module: ModuleSource | None

    @classmethod
    def of(
        cls,
        table: Table,
        plan: Plan,
        config: TrainConfig,
        budget: Budget,
        device: str,
        module: ModuleSource | None = None,
    ) -> "TrainingData":
        config.check_plan(plan, table.columns)
        requested = config.model_copy(update={"task": plan.target.task})
        place, checkpoint = resolve_device("cpu" if config.method else device), budget.checkpoint
        if checkpoint.is_for_gpu is None:
            checkpoint.is_for_gpu = place.type == "cuda"
        config = resolve(requested, Shape.of(plan), for_gpu=checkpoint.is_for_gpu)
        folds, method = Folds.of(plan, config), config.method
        rows = learned_by(folds.validating + folds.refit)
        with polled_by(budget.callback.poll):
            table = with_scored_texts(table, plan, config, rows)
            table, encoder = _encoder(table, plan, config, rows)
            encoded = encoder.encode_whole(table)
        spec = Spec(
            config=config,
            target=plan.target,
            columns=table.columns,
            numbers=encoder.numbers,
            categories=encoder.categories,
            vocabularies=[text.vocabulary.terms for text in encoder.texts],
            inputs=None
            if method
            else _inputs(encoder.plain, encoder.plain_of(encoded), rows, config.params["n_bins"]),
            ensemble=Ensemble(weights={}),
            positive=config.positive_index(plan),
            **target_scaling(plan, config, rows),
        )
        y, weights = scaled_targets(plan.y, spec), loss_weights(plan, config, rows)
        rest = place, checkpoint.is_for_gpu, module
        return cls(table, plan, requested, folds, spec, encoder, encoded, y, weights, *rest)

    @property
    def config(self) -> TrainConfig:
        return self.spec.config

    @property
    def pspace(self) -> str | None:
        return self.config.params.get("pspace")

    @property
    def phase1_share(self) -> float:
        """Of the time. From a warm start phase 2 has little to learn; from a cold one, as much."""
        if self.pspace == "learned":
            return 0.7 if self.config.params["warm_start"] else 0.4
        return 0.9 if self.pspace else 1.0

    @property
    def follows_trends(self) -> bool:
        return _follows_trends(self.plan, self.config) and any(
            x.part == "trend" for x in self.encoder.numbers
        )

    @property
    def has_entity(self) -> bool:
        return any(feature.is_entity for feature in self.encoder.categories)

    def as_seen_by(self, fold: Fold, rows: Indices) -> Encoded:
        """A backtest must meet later numbers as the served model will: held to what it learned."""
        encoded = self.encoded[rows]
        if self.plan.periods is None:
            return encoded
        is_learned = np.bincount(fold.learned, minlength=len(self.encoded))[:, None] > 0
        low, high = (
            end.reduce(self.encoded.numbers, where=is_learned, initial=np.nan)
            for end in (np.fmin, np.fmax)
        )
        reach = (high - low) * np.array([x.is_extended for x in self.encoder.knots], np.float32)
        low, high = np.nan_to_num(low - reach, nan=-np.inf), np.nan_to_num(high + reach, nan=np.inf)
        return Encoded(encoded.numbers.clip(low, high), encoded.categories)

    def as_logs(self, outputs: Floats) -> Floats:
        """Under the Poisson loss a network's outputs are logarithms, and a method's are rates."""
        is_rate = self.config.method and self.config.loss == "poisson"
        return np.log(outputs.clip(1e-9)) if is_rate else outputs

    def labelled(self, rows: Indices, fold: Fold | None = None) -> Labelled:
        """With `fold`, as that one sees them."""
        encoded = self.as_seen_by(fold, rows) if fold else self.encoded[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.encoder.plain_of(encoded), self.y[rows], weights)

    def targets(self, rows: Indices) -> Targets:
        return Targets(
            self.spec, self.y[rows], None if self.weights is None else self.weights[rows]
        )

    def of_fold(self, fold: Fold, number: int = 0, rows: Indices | None = None) -> FitData:
        """`rows` are those of its own to learn from, if not all."""
        return FitData(
            train=self.labelled(fold.learned if rows is None else rows),
            validation=self.labelled(fold.choosing, fold) if len(fold.choosing) else None,
            n_outputs=self.spec.target.n_outputs,
            cardinalities=self.encoder.plain.cardinalities,
            seed=(self.config.seed + number) % 2**32,
            loss=self.config.loss,
            quantile=self.config.quantile_level,
        )


def _follows_trends(plan: Plan, config: TrainConfig) -> bool:
    is_ensemble = config.recipe == "default" and config.params.get("pspace") != "learned"
    return is_ensemble and plan.split.by == "time"


def _encoder(table: Table, plan: Plan, config: TrainConfig, rows: Indices) -> tuple[Table, Encoder]:
    """With the table in which the entity's ids are labels."""
    method, features, entity = config.method, plan.features, plan.entity
    # A rule, or a learned P-Space, must give the whole answer. No effect can be added to it.
    takes_effects = not method.is_one_tree if method else config.params.get("pspace") != "learned"
    if entity and (entity in features or takes_effects):
        changes = {"type": "categorical", "optional": entity not in features}
        columns = [c.model_copy(update=changes) if c.name == entity else c for c in table.columns]
        values = table.values | {entity: as_categories(table.values[entity])}
        table = replace(table, columns=columns, values=values)
    scaling = method.scaling if method else config.params["scaling"]
    encoder = Encoder.fit(
        table, features, rows, scaling, extends=bool(method and method.extrapolates)
    )
    time = plan.split.column if plan.split.by == "time" else None
    trends = features if _follows_trends(plan, config) else []
    entity = entity if plan.split.by == "group" and takes_effects else None
    return table, encoder.with_extras(table, plan.labelled_rows(), trends, time, entity)


def target_scaling(plan: Plan, config: TrainConfig, rows: Indices) -> dict[str, Any]:
    """As fields of the spec."""
    if plan.target.classes:
        return {}
    y, weights = plan.y[rows], plan.weights_of(rows)
    ends = np.array([-_rounded_greatest(-y) + 0.0, _rounded_greatest(y)])
    if _follows_trends(plan, config):
        ends = _widened(ends, y)
    link: Link = "identity"
    if config.loss == "poisson":
        rate = mean(y / y.max(), weights) * y.max()
        if config.method:  # the libraries answer with the rate itself
            return {"target_scale": rate}
        bounds = np.log(ends.clip(_LOWEST_RATE * rate)).tolist()
        return {"link": "log", "target_mean": np.log(rate), "target_bounds": tuple(bounds)}
    if config.loss == "log":
        link = "log" if plan.y[plan.labelled_rows()].min() > 0 else "log1p"
    limits = tuple(to_link(ends, link).tolist())
    if config.method:  # which may go beyond the range, but gives no count below zero
        is_count = link != "log" and y.min() >= 0 and y.max() < 2**53 and not (y % 1).any()
        limits = (0.0, _NO_LIMIT) if is_count else ()
    y = to_link(y, link)
    size = float(np.abs(y).max())
    middle = mean(y / size, weights)
    return {
        "link": link,
        "target_mean": middle * size,
        "target_scale": mean((y / size - middle) ** 2, weights) ** 0.5 * size,
        "target_bounds": limits or None,
    }


def _widened(ends: Floats, y: Floats) -> Floats:
    """By the range's width, to leave a trend room. An end at which rows pile up is a true limit."""
    is_limit = np.array([np.mean(y == end) for end in ends]) > max(_PILE, SEVERAL_ROWS / len(y))
    wide = np.where(is_limit, ends, ends + np.diff(ends) * [-1, 1])
    return wide.clip(ends[0] / 10 if ends[0] >= 0 else -np.inf)


def _rounded_greatest(y: Floats) -> float:
    """Any caller can read a bound, so it must not be one row's cell. It stays nearest to that."""
    end = y.max()
    if np.count_nonzero(y == end) >= SEVERAL_ROWS or not (others := y[y < end]).size:
        return float(end)
    least, exact = end / 2 + others.max() / 2, Decimal(repr(float(end)))
    steps = (Decimal(10) ** (exact.adjusted() - n_digits) for n_digits in range(-1, 18))
    return next(x for step in steps if (x := float(math.floor(exact / step) * step)) >= least)


def scaled_targets(y: np.ndarray, spec: Spec) -> np.ndarray:
    if spec.target.classes:
        return y
    if spec.config.loss == "poisson":
        y = y / (np.exp(spec.target_mean) * spec.target_scale)
    else:
        y = to_link(y, spec.link) / spec.target_scale - spec.target_mean / spec.target_scale
    return y.clip(-_FARTHEST_TARGET, _FARTHEST_TARGET).astype(np.float32)


def loss_weights(plan: Plan, config: TrainConfig, rows: Indices) -> Floats | None:
    weights = plan.learning_weights(np.arange(len(plan.y)))
    if not config.class_weight:
        return weights
    sizes = np.bincount(plan.y[rows], plan.learning_weights(rows), plan.target.n_outputs)
    of_class = sizes.sum() / (np.count_nonzero(sizes) * np.where(sizes > 0, sizes, 1))
    return of_class[plan.y] * (1 if weights is None else weights)


def _inputs(encoder: Encoder, encoded: Encoded, rows: Indices, n_bins: int) -> Inputs:
    sample, bins = encoded.numbers[rows[:: -(-len(rows) // _BIN_SAMPLE)]], None
    if n_bins and encoder.numbers:
        bins = [_edges(column.astype(np.float64), n_bins) for column in sample.T]
    return Inputs(n_numbers=len(encoder.numbers), cardinalities=encoder.cardinalities, bins=bins)


def _edges(values: np.ndarray, n_bins: int) -> list[float]:
    points = cut_points(values, n_bins)
    edges = points[np.diff(points, prepend=-np.inf) > _NARROWEST_BIN].tolist()
    return edges if len(edges) > 1 else [edges[0], edges[0] + 1.0]
