"""PTaRL for notebooks, with scikit-learn's `fit`, `predict` and `transform`."""

import warnings
from contextlib import closing
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ptarl_core import legacy_pickles
from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.base.progress import ProgressBar
from ptarl_core.base.ranking import Loss, Metric
from ptarl_core.config.problem import Direction
from ptarl_core.config.training import Algorithm, Recipe, TrainConfig
from ptarl_core.errors import ConfigError, NotSupportedError, explain
from ptarl_core.insight.comparison import Comparison, compare
from ptarl_core.insight.drift import SIGNIFICANCE, Drift, measure_drift
from ptarl_core.insight.evaluation import (
    Answered,
    Evaluation,
    answer_labelled,
    evaluation_of,
)
from ptarl_core.insight.explanations import Explanation, explain_rows
from ptarl_core.insight.neighbours import N_NEIGHBOURS, find_neighbours
from ptarl_core.insight.what_if import N_POINTS, sweep_column
from ptarl_core.model.answers import Extras, as_table
from ptarl_core.model.file import Model, PrototypeCard
from ptarl_core.model.predictor import Predictions, no_pspace
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.plan import MIN_ROWS
from ptarl_core.preprocessing.target import Label, Task
from ptarl_core.tables import frames
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.schema import Column, ColumnType
from ptarl_core.tables.table import Table, Values
from ptarl_core.tables.vectors import as_vector, unused_name, with_column, with_weights
from ptarl_core.training.run import train

_NESTED = "params__"
_OF_THE_MODEL = (
    "model_", "_inputs", "n_features_in_", "feature_names_in_", "metrics_", "phase1_metrics_",
    "feature_importances_", "classes_", "prototypes_", "prototype_outputs_",
)  # fmt: skip

legacy_pickles.install()


class PTaRLWarning(UserWarning):
    """What the service would put in `warnings`."""


class _NoPSpaceError(NotSupportedError, AttributeError):
    """To `hasattr`, a model with no coordinates is no transformer."""


class _Recorder(Callback):
    def __init__(self, bar: ProgressBar | None) -> None:
        self.history: list[EpochRecord] = []
        self._bar = bar

    def epoch_ended(self, record: EpochRecord) -> None:
        self.history.append(record)
        if self._bar:
            self._bar.epoch_ended(record)

    def close(self) -> None:
        if self._bar:
            self._bar.close()


class _PTaRL(TransformerMixin, BaseEstimator):
    """The arguments are a job's fields, but for `backbone`, which may be your own module.

    `random_state`, if given, takes the place of `seed`. One of `params` is set, as in a grid
    search, by the name `params__NAME`.
    """

    def __init__(
        self,
        *,
        backbone: str | ModuleSource | None = None,
        recipe: Recipe | None = "default",
        algorithm: Algorithm = "ptarl",
        params: dict[str, Any] | None = None,
        max_epochs: int | None = None,
        time_limit_s: float | None = None,
        refit: bool = False,
        class_weight: Literal["balanced"] | None = None,
        tune_threshold: bool = False,
        positive_class: Label | None = None,
        threshold: float | None = None,
        costs: dict[str, float] | None = None,
        loss: Loss | None = None,
        quantile: float | None = None,
        monotone: dict[str, Direction] | None = None,
        text_columns: list[str] | None = None,
        weight_column: str | None = None,
        column_types: dict[str, ColumnType] | None = None,
        split_by: Literal["auto", "random"] = "auto",
        time_column: str | None = None,
        group_column: str | None = None,
        seed: int = 0,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        self.backbone = backbone
        self.recipe = recipe
        self.algorithm = algorithm
        self.params = params
        self.max_epochs = max_epochs
        self.time_limit_s = time_limit_s
        self.refit = refit
        self.class_weight = class_weight
        self.tune_threshold = tune_threshold
        self.positive_class = positive_class
        self.threshold = threshold
        self.costs = costs
        self.loss = loss
        self.quantile = quantile
        self.monotone = monotone
        self.text_columns = text_columns
        self.weight_column = weight_column
        self.column_types = column_types
        self.split_by = split_by
        self.time_column = time_column
        self.group_column = group_column
        self.seed = seed
        self.random_state = random_state
        self.device = device
        self.progress = progress

    def __getattribute__(self, name: str) -> Any:
        # `available_if` would be lost under the wrapper of `set_output`.
        if name in ("transform", "fit_transform") and self.algorithm != "ptarl":
            raise _NoPSpaceError(no_pspace(self.algorithm))
        return super().__getattribute__(name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = self.params if deep and isinstance(self.params, dict) else {}
        return super().get_params(deep) | {_NESTED + name: x for name, x in nested.items()}

    def set_params(self, **given: Any) -> Self:
        nested = {
            k.removeprefix(_NESTED): given.pop(k) for k in list(given) if k.startswith(_NESTED)
        }
        super().set_params(**given)
        if nested:
            self.params = (self.params or {}) | nested
        return self

    def fit(self, X: Any, y: Any, *, split: Any = None, sample_weight: Any = None) -> Self:
        """`split` gives each row's part: train, validation or test. Else a fifth is validation.

        `sample_weight` takes the place of `weight_column`.
        """
        if y is None:
            raise ConfigError("fit requires y to be passed, but the target y is None.")
        frame = frames.as_frame(X)
        types: dict[str, ColumnType] = (
            {self.weight_column: "numeric"} if self.weight_column in frame else {}
        )
        table = frames.table_from_frame(
            frame, types | (self.column_types or {}), named=frames.has_names(X)
        )
        if table.n_rows == 1:
            raise ConfigError(f"X has 1 sample, and training needs at least {MIN_ROWS}.")
        name = unused_name(getattr(y, "name", None), "target", table)
        column, values, task = self._read_target(name, as_vector(y, "y", table))
        table = with_column(table, column, values)
        split_column = None
        if split is not None:
            split_column = unused_name(None, "split", table)
            parts = frames.as_categories(as_vector(split, "split", table))
            table = with_column(table, Column(name=split_column, type="categorical"), parts)

        module = None if isinstance(self.backbone, str | None) else self.backbone
        options = self.get_params(deep=False)
        del options["device"], options["progress"], options["random_state"]
        if isinstance(self.random_state, Integral):
            options["seed"] = int(self.random_state)
        elif self.random_state is not None:
            options["seed"] = check_random_state(self.random_state).randint(2**31)
        options = {name: value for name, value in options.items() if value is not None}
        if isinstance(self.positive_class, np.generic):  # as `classes_` has it
            options["positive_class"] = self.positive_class.item()
        if sample_weight is not None:
            options["weight_column"] = unused_name(None, "sample_weight", table)
            table = with_weights(table, options["weight_column"], sample_weight)
        options |= {"backbone": CUSTOM_BACKBONE} if module is not None else {}
        try:
            config = TrainConfig(
                target=name,
                task=task,
                split_column=split_column,
                hold_out_test=split is not None,
                **options,
            )
        except ValidationError as error:
            raise ConfigError(explain(error)) from None
        with closing(_Recorder(ProgressBar(always=True) if self.progress else None)) as recorder:
            model = train(table, config, device=self.device, callback=recorder, module=module)
        _warn(model.card.warnings)
        self.history_ = recorder.history
        return self._adopt(model)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's coordinates in P-Space, (n_rows, n_prototypes)."""
        return self._coordinates(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        n_prototypes = len(self.model_.predictor.require_pspace())
        return np.array([f"coordinate_{k}" for k in range(n_prototypes)], dtype=object)

    def segment(self, X: Any) -> np.ndarray:
        """The name of each row's segment: the prototype whose rule it meets."""
        found, predictor = self._predict(X), self.model_.predictor
        predictor.require_pspace()
        return np.array(found.names(predictor.segments), dtype=object)

    def describe_prototypes(self) -> list[PrototypeCard]:
        """Each prototype's name, output, rule and rows, as the service's `/prototypes` has them."""
        check_is_fitted(self)
        return self.model_.prototype_cards()

    def explain(self, X: Any, *, for_class: Label | None = None) -> list[Explanation]:
        """Each row's prediction, split by prototype and by column."""
        rows, model = ParsedRows(self._read(X), {}), self.model_
        label = None if for_class is None else str(for_class)
        return explain_rows(model.predictor, model.require_reference(), rows, Extras(), label)[0]

    def what_if(self, X: Any, column: str, *, n_points: int = N_POINTS) -> list[dict[str, Any]]:
        """A table for each row, by column: its answers as `column` runs over its values."""
        rows, model = ParsedRows(self._read(X), {}), self.model_
        reference = model.require_reference()
        sweep = sweep_column(model.predictor, reference, rows, column, Extras(), n_points)
        _warn(sweep.warnings[len(self._warnings(rows.table)) :])
        return [{"value": sweep.values} | as_table(curve).to_pydict() for curve in sweep.curves]

    def neighbours(
        self, X: Any, among: Any, *, k: int = N_NEIGHBOURS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the nearest rows of `among`, and their positions: (n_rows, k) each."""
        rows = self._read(X)
        nearest = find_neighbours(self.model_, rows, [self._read(among)], k)
        return nearest.distances, nearest.positions

    def evaluate(self, X: Any, y: Any, *, sample_weight: Any = None) -> Evaluation:
        """Scores, overall and by class, threshold and prototype."""
        return evaluation_of(self._answer(X, y, sample_weight))

    def compare(
        self,
        other: Self,
        X: Any,
        y: Any,
        *,
        metric: Metric | None = None,
        sample_weight: Any = None,
    ) -> Comparison:
        """Whether this model is better than `other`, on those rows that flatter neither."""
        answers = self._answer(X, y, sample_weight), other._answer(X, y, None)
        return compare(*answers, metric, (self.model_, other.model_))

    def _answer(self, X: Any, y: Any, sample_weight: Any) -> Answered:
        table = self._read(X)
        weight_column = self.model_.card.config.weight_column
        if sample_weight is None and weight_column is not None and frames.has_names(X):
            sample_weight = frames.as_frame(X).get(weight_column)
        if sample_weight is not None:
            weight_column = weight_column or unused_name(None, "sample_weight", table)
            table = with_weights(table, weight_column, sample_weight)
        name = self.model_.predictor.spec.target.name
        column, values, _ = self._read_target(name, as_vector(y, "y", table))
        labelled, model = with_column(table, column, values), self.model_
        return answer_labelled(model.predictor, labelled, None, model.reference, weight_column)

    def drift(self, X: Any, *, significance: float = SIGNIFICANCE) -> Drift:
        """Whether these rows differ from the training rows, by column and by prototype."""
        table, model = self._read(X), self.model_
        return measure_drift(model.predictor, model.require_reference(), table, significance)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model file that the service serves."""
        check_is_fitted(self)
        Path(path).write_bytes(self.model_.to_bytes())

    def export_onnx(self, path: str | PathLike[str]) -> None:
        """Writes one ONNX file with the preprocessing inside."""
        from ptarl_core.model.export.standalone import to_onnx

        check_is_fitted(self)
        Path(path).write_bytes(to_onnx(self.model_.predictor))

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model goes as its file's bytes, which every later release opens."""
        state = {k: x for k, x in super().__getstate__().items() if k not in _OF_THE_MODEL}
        if model := getattr(self, "model_", None):
            state["model_file"] = model.to_bytes()
            state["module"] = model.predictor.scorer.custom_module
        if "history_" in state:
            state["history_"] = [record.model_dump() for record in state["history_"]]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = legacy_pickles.upgrade(state) if "model_" in state else dict(state)
        data, module = state.pop("model_file", None), state.pop("module", None)
        # An argument that is newer than the pickle has its default.
        self.__dict__.update(vars(_PTaRL()) | state)
        if "history_" in state:
            self.history_ = [EpochRecord(**record) for record in state["history_"]]
        if data is not None:
            self._adopt(Model.from_bytes(data, backbone=module))

    def _adopt(self, model: Model) -> Self:
        for name in _OF_THE_MODEL:
            self.__dict__.pop(name, None)
        self.model_ = model
        spec, card = model.predictor.spec, model.card
        given = (spec.target.name, spec.config.split_column, spec.config.weight_column)
        self._inputs = [column for column in spec.columns if column.name not in given]
        self.n_features_in_ = len(self._inputs)
        self.feature_names_in_ = np.array([column.name for column in self._inputs], dtype=object)
        self.metrics_, self.phase1_metrics_ = card.metrics, card.phase1_metrics
        if card.feature_importance is not None:
            found = {item.name: item.importance for item in card.feature_importance}
            self.feature_importances_ = np.array([found.get(c.name, 0.0) for c in self._inputs])
        if spec.target.classes:
            self.classes_ = np.array(spec.target.classes)
        if card.n_prototypes:
            prototypes = model.predictor.prototypes()
            self.prototypes_ = np.array([prototype.vector for prototype in prototypes])
            self.prototype_outputs_ = np.array([prototype.output for prototype in prototypes])
        return self

    def _read(self, X: Any) -> Table:
        check_is_fitted(self)
        features = self.model_.predictor.features
        table = frames.rows_from_frame(X, self._inputs, features, type(self).__name__)
        _warn(self._warnings(table))
        return table

    def _warnings(self, table: Table) -> list[str]:
        return [*table.warnings, *self.model_.predictor.encoder.warnings(table)]

    def _predict(self, X: Any) -> Predictions:
        table = self._read(X)
        return self.model_.predictor.predict(table)

    def _coordinates(self, X: Any) -> np.ndarray:
        coordinates = self._predict(X).coordinates
        self.model_.predictor.require_pspace()
        assert coordinates is not None
        return coordinates

    def _read_target(self, name: str, y: pa.Array) -> tuple[Column, Values, Task]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        if self.algorithm != "ptarl":
            tags.transformer_tags = None
        return tags


class PTaRLClassifier(ClassifierMixin, _PTaRL):
    """`predict_proba(X)` is exactly `softmax(transform(X) @ prototype_outputs_)`.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = PTaRLClassifier(max_epochs=10, progress=False).fit(X, y)
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    >>> model.transform(X[:2]).sum(axis=1).round(9).tolist()
    [1.0, 1.0]
    """

    def predict(self, X: Any, *, threshold: float | None = None) -> np.ndarray:
        """`threshold` takes the place of the model's own."""
        predictions = self._predict(X)
        if threshold is not None:
            predictions = self.model_.predictor.at_threshold(predictions, threshold)
        return self.classes_[predictions.values.astype(np.int64)]

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._predict(X).probabilities
        assert probabilities is not None
        return probabilities

    def expected_value(self, X: Any) -> np.ndarray:
        """Where the classes are numbers, such as ratings: their mean by probability."""
        probabilities = self.predict_proba(X)
        if (values := self.model_.predictor.spec.target.expected_values(probabilities)) is None:
            raise NotSupportedError("An expected value needs classes that are numbers.")
        return values

    def _read_target(self, name: str, y: pa.Array) -> tuple[Column, Values, Task]:
        task: Task = "binary" if len(y.drop_null().unique()) == 2 else "multiclass"
        if pa.types.is_floating(y.type):
            return Column(name=name, type="numeric"), frames.as_floats(y), task
        kinds = {"integer": pa.types.is_integer(y.type), "boolean": pa.types.is_boolean(y.type)}
        return Column(name=name, type="categorical", **kinds), frames.as_categories(y), task


class PTaRLRegressor(RegressorMixin, _PTaRL):
    """`predict(X)` is exactly `transform(X) @ prototype_outputs_[:, 0]`.

    Under the `log` and `poisson` losses that sum is the prediction's logarithm.

    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = PTaRLRegressor(max_epochs=3, progress=False).fit(X, y)
    >>> np.allclose(model.transform(X) @ model.prototype_outputs_[:, 0], model.predict(X))
    True
    """

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X).values

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """(n_rows, 2): bounds that hold the true value for a share `level` of new rows."""
        predictions = self._predict(X)
        return self.model_.predictor.intervals(predictions, level)

    def _read_target(self, name: str, y: pa.Array) -> tuple[Column, Values, Task]:
        try:
            return Column(name=name, type="numeric"), frames.as_floats(y), "regression"
        except pa.ArrowException:
            raise ConfigError("y must hold numbers. For classes, use PTaRLClassifier.") from None


def load_model(
    path: str | PathLike[str], *, backbone: ModuleSource | None = None
) -> PTaRLClassifier | PTaRLRegressor:
    """Opens a file from `save` or from the service. A custom backbone must be passed in."""
    model = Model.from_bytes(Path(path).read_bytes(), backbone=backbone)
    config = model.card.config.model_dump()
    estimator = PTaRLClassifier() if model.card.classes else PTaRLRegressor()
    estimator.set_params(
        **{name: config[name] for name in estimator.get_params() if name in config}
    )
    if config["backbone"] == CUSTOM_BACKBONE:
        estimator.backbone = backbone
    return estimator._adopt(model)


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, PTaRLWarning, stacklevel=4)
