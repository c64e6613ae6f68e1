"""PTaRL for notebooks, with scikit-learn's `fit`, `predict` and `transform`.

Pickles name the estimators by this module, so they stay here.
"""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin, RegressorMixin

from ptarl_core.errors import ConfigError, NotSupportedError
from ptarl_core.estimators.base import PTaRLWarning
from ptarl_core.estimators.fitting import _PTaRL
from ptarl_core.model.file import Model
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.target import Task
from ptarl_core.tables import frames
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Values

__all__ = ["PTaRLClassifier", "PTaRLRegressor", "PTaRLWarning", "load_model"]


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

    def predict(
        self,
        X: Any,
        *,
        threshold: float | None = None,
        reasons: int | None = None,
        as_frame: bool = False,
    ) -> Any:
        """An array; or with `as_frame` or `reasons`, a frame that has the probabilities too.

        `threshold` takes the place of the model's own.
        """
        if as_frame or reasons is not None:
            return self._answer_frame(X, threshold=threshold, reasons=reasons)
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

    def predict(self, X: Any, *, reasons: int | None = None, as_frame: bool = False) -> Any:
        """An array; or with `as_frame` or `reasons`, a frame."""
        if as_frame or reasons is not None:
            return self._answer_frame(X, reasons=reasons)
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
