"""The keywords that methods take. They are the API's own, and one not listed here is sent too."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ptarl_client.replies import Label, Model


class FileOptions(TypedDict, total=False):
    format: str | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    sheet: str | None
    skip_lines: int | None
    has_header: bool | None
    ragged_rows: Literal["error", "skip", "pad"]
    total_rows: Literal["skip", "keep"] | None
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    century_start: int | None
    missing_values: Sequence[str] | None
    detect_missing_values: bool | None


class UploadOptions(FileOptions, total=False):
    column_names: Sequence[str] | None


class RereadOptions(UploadOptions, total=False):
    column_types: Mapping[str, str] | None


class Extras(TypedDict, total=False):
    coordinates: bool
    segment: bool
    interval: float | None
    threshold: float | None
    keep: Sequence[str] | None
    reasons: int | None


class PredictOptions(FileOptions, Extras, total=False):
    pass


class JobFields(Extras, total=False):
    """Of every kind of job. Extras and `model_id` are a scoring job's."""

    kind: Literal["train", "compare", "tune", "score"]
    name: str | None
    settings_from: str | Model | None
    task: Literal["binary", "multiclass", "regression"] | None
    split_by: Literal["auto", "random"]
    split_column: str | None
    time_column: str | None
    group_column: str | None
    hold_out_test: bool
    column_types: Mapping[str, str]
    ignore_columns: Sequence[str]
    text_columns: Sequence[str]
    weight_column: str | None
    class_weight: Literal["balanced"] | None
    positive_class: Label | None
    costs: Mapping[str, float] | None
    tune_threshold: bool
    loss: str | None
    quantile: float | None
    monotone: Mapping[str, str]
    algorithm: str
    recipe: str | None
    backbone: str | None
    params: Mapping[str, Any]
    seed: int
    max_epochs: int | None
    time_limit_s: float | None
    refit: bool
    prototype_examples: int
    device: Literal["auto", "cpu", "cuda"]
    algorithms: Sequence[str] | None
    blend: bool
    metric: str | None
    n_trials: int | None
    model_id: str


class ModelChanges(TypedDict, total=False):
    description: str | None
    tags: Mapping[str, str | None]


class MonitorSettings(TypedDict, total=False):
    id_column: str | None
    sample_rate: float
    retention_days: float
