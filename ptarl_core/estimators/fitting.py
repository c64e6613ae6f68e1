"""An estimator's arguments, its training, and its state in a pickle."""

from contextlib import closing
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from pydantic import ValidationError
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ptarl_core import legacy_pickles
from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.base.progress import ProgressBar
from ptarl_core.base.ranking import Loss
from ptarl_core.config.problem import Direction
from ptarl_core.config.training import Algorithm, Recipe, TrainConfig
from ptarl_core.errors import ConfigError, NotSupportedError, explain
from ptarl_core.estimators.base import OF_THE_MODEL, warn
from ptarl_core.estimators.insights import Insights
from ptarl_core.model.file import Model
from ptarl_core.model.predictor import no_pspace
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.plan import MIN_ROWS
from ptarl_core.preprocessing.target import Label
from ptarl_core.tables import frames
from ptarl_core.tables.schema import Column, ColumnType
from ptarl_core.tables.vectors import as_vector, unused_name, with_column, with_weights
from ptarl_core.training.run import train

_NESTED = "params__"
legacy_pickles.install()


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


class _PTaRL(TransformerMixin, Insights):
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
        warn(model.card.warnings)
        self.history_ = recorder.history
        return self._adopt(model)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's coordinates in P-Space, (n_rows, n_prototypes)."""
        coordinates = self._predict(X).coordinates
        self.model_.predictor.require_pspace()
        assert coordinates is not None
        return coordinates

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        n_prototypes = len(self.model_.predictor.require_pspace())
        return np.array([f"coordinate_{k}" for k in range(n_prototypes)], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model goes as its file's bytes, which every later release opens."""
        state = {k: x for k, x in super().__getstate__().items() if k not in OF_THE_MODEL}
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        if self.algorithm != "ptarl":
            tags.transformer_tags = None
        return tags
