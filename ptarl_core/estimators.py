"""PTaRL for notebooks, with scikit-learn's `fit`, `predict` and `transform`."""

import warnings
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ptarl_core.base.monitor import EpochRecord, Monitor
from ptarl_core.base.progress import ProgressBar
from ptarl_core.config.training import CUSTOM_BACKBONE, Algorithm, Recipe, TrainConfig
from ptarl_core.errors import ConfigError, explain
from ptarl_core.model.file import Model
from ptarl_core.model.predictor import Predictions
from ptarl_core.networks.backbones.custom import ModuleSource
from ptarl_core.preprocessing.target import Task
from ptarl_core.tables import frames
from ptarl_core.tables.schema import Column, ColumnType
from ptarl_core.tables.table import Table, Values
from ptarl_core.training.run import train


class PTaRLWarning(UserWarning):
    """What the service would put in `warnings`."""


class _Recorder(Monitor):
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
    """The arguments are a job's fields, but for `backbone`, which may be your own module."""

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
        column_types: dict[str, ColumnType] | None = None,
        seed: int = 0,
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
        self.column_types = column_types
        self.seed = seed
        self.device = device
        self.progress = progress

    def fit(self, X: Any, y: Any, *, split: Any = None) -> Self:
        """`split` gives each row's part: train, validation or test. Else a fifth is validation."""
        frame = frames.as_frame(X)
        table = frames.table_from_frame(frame, self.column_types or {}, named=frames.has_names(X))
        name = _unused(getattr(y, "name", None), "target", table)
        column, values, task = self._read_target(name, _vector(y, "y", table))
        table = _with_column(table, column, values)
        split_column = None
        if split is not None:
            split_column = _unused(None, "split", table)
            parts = frames.as_categories(_vector(split, "split", table))
            table = _with_column(table, Column(name=split_column, type="categorical"), parts)

        module = None if isinstance(self.backbone, str | None) else self.backbone
        options = self.get_params(deep=False)
        del options["device"], options["progress"]
        options |= {"params": self.params or {}, "column_types": self.column_types or {}}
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
            model = train(table, config, device=self.device, monitor=recorder, module=module)
        _warn(model.card.warnings)
        self.history_ = recorder.history
        return self._adopt(model)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's coordinates in P-Space, (n_rows, n_prototypes)."""
        coordinates = self._predict(X).coordinates
        self.model_.predictor.require_pspace()
        assert coordinates is not None
        return coordinates

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"coordinate_{k}" for k in range(len(self.prototypes_))], dtype=object)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model file that the service serves."""
        check_is_fitted(self)
        Path(path).write_bytes(self.model_.to_bytes())

    def export_onnx(self, path: str | PathLike[str]) -> None:
        """Writes one ONNX file with the preprocessing inside."""
        from ptarl_core.model.export.standalone import to_onnx

        check_is_fitted(self)
        Path(path).write_bytes(to_onnx(self.model_.predictor))

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        spec = model.predictor.spec
        given = (spec.target.name, spec.config.split_column)
        self._inputs = [column for column in spec.columns if column.name not in given]
        self.n_features_in_ = len(self._inputs)
        self.feature_names_in_ = np.array([column.name for column in self._inputs], dtype=object)
        self.metrics_, self.phase1_metrics_ = model.card.metrics, model.card.phase1_metrics
        if spec.target.classes:
            self.classes_ = np.array(spec.target.classes)
        if model.card.n_prototypes:
            prototypes = model.predictor.prototypes()
            self.prototypes_ = np.array([prototype.vector for prototype in prototypes])
            self.prototype_outputs_ = np.array([prototype.output for prototype in prototypes])
        return self

    def _predict(self, X: Any) -> Predictions:
        check_is_fitted(self)
        predictor = self.model_.predictor
        table = frames.rows_from_frame(X, self._inputs, predictor.features)
        _warn([*table.warnings, *predictor.encoder.news(table)])
        return predictor.predict(table)

    def _read_target(self, name: str, y: pa.Array) -> tuple[Column, Values, Task]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class PTaRLClassifier(ClassifierMixin, _PTaRL):
    """`predict_proba(X)` is exactly `softmax(transform(X) @ prototype_outputs_)`."""

    def predict(self, X: Any) -> np.ndarray:
        chosen = self._predict(X).values
        return self.classes_[chosen.astype(np.int64)]

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._predict(X).probabilities
        assert probabilities is not None
        return probabilities

    def _read_target(self, name: str, y: pa.Array) -> tuple[Column, Values, Task]:
        task: Task = "binary" if len(y.drop_null().unique()) == 2 else "multiclass"
        if pa.types.is_floating(y.type):
            return Column(name=name, type="numeric"), frames.as_floats(y), task
        kinds = {"integer": pa.types.is_integer(y.type), "boolean": pa.types.is_boolean(y.type)}
        return Column(name=name, type="categorical", **kinds), frames.as_categories(y), task


class PTaRLRegressor(RegressorMixin, _PTaRL):
    """`predict(X)` is exactly `transform(X) @ prototype_outputs_[:, 0]`."""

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
    config = dict(model.card.config)
    estimator = PTaRLClassifier() if model.card.classes else PTaRLRegressor()
    estimator.set_params(
        **{name: config[name] for name in estimator.get_params() if name in config}
    )
    if config["backbone"] == CUSTOM_BACKBONE:
        estimator.backbone = backbone
    return estimator._adopt(model)


def _vector(values: Any, what: str, table: Table) -> pa.Array:
    array = frames.as_array(values if np.ndim(values) == 1 else column_or_1d(values, warn=True))
    if len(array) != table.n_rows:
        raise ConfigError(f"X has {table.n_rows} rows, and {what} has {len(array)}.")
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _unused(wanted: object, fallback: str, table: Table) -> str:
    name = wanted if isinstance(wanted, str) and wanted else fallback
    while name in table.values:
        name += "_"
    return name


def _with_column(table: Table, column: Column, values: Values) -> Table:
    columns, loaded = [*table.columns, column], table.values | {column.name: values}
    return Table(columns, loaded, table.n_rows, table.warnings)


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, PTaRLWarning, stacklevel=3)
