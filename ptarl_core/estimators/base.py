"""What a fitted estimator holds, and how it reads rows."""

import sys
import warnings
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ptarl_core.errors import ConfigError, explain
from ptarl_core.insight.reasons import Explainer
from ptarl_core.model.answers import Extras, as_table
from ptarl_core.model.file import Model
from ptarl_core.model.predictor import Predictions
from ptarl_core.preprocessing.target import Task
from ptarl_core.tables import frames
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Table, Values

OF_THE_MODEL = (
    "model_", "_inputs", "_explainer", "n_features_in_", "feature_names_in_", "metrics_",
    "phase1_metrics_", "feature_importances_", "classes_", "prototypes_", "prototype_outputs_",
)  # fmt: skip


class PTaRLWarning(UserWarning):
    """What the service would put in `warnings`."""


class FittedEstimator(BaseEstimator):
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
        for name in OF_THE_MODEL:
            self.__dict__.pop(name, None)
        self.model_, self._explainer = model, Explainer(model)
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
        warn(self._warnings(table))
        return table

    def _warnings(self, table: Table) -> list[str]:
        return [*table.warnings, *self.model_.predictor.encoder.warnings(table)]

    def _predict(self, X: Any) -> Predictions:
        table = self._read(X)
        return self.model_.predictor.predict(table)

    def _answer_frame(self, X: Any, **options: Any) -> Any:
        """With the columns of the service's CSV, and of X's kind if that is Polars or Arrow."""
        rows = ParsedRows(self._read(X), {})
        parts = self._explainer.answers(rows, extras_of(**options))
        table = pa.concat_tables(map(as_table, parts)).replace_schema_metadata()
        if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
            return polars.from_arrow(table)
        if isinstance(X, pa.Table):
            return table
        return table.to_pandas().set_axis(X.index) if hasattr(X, "iloc") else table.to_pandas()

    def _read_target(self, name: str, y: pa.Array) -> tuple[Column, Values, Task]:
        raise NotImplementedError


def extras_of(**options: Any) -> Extras:
    try:
        return Extras(**options)
    except ValidationError as error:
        raise ConfigError(explain(error)) from None


def warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, PTaRLWarning, stacklevel=4)
