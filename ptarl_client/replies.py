"""What methods return: plain dicts, as the API's JSON has them. /docs describes each field.

A newer service may add fields. Parts that lie deep in a reply are left as `Fields`.
"""

from typing import Any, Literal, NotRequired, TypedDict

Label = bool | int | float | str
Fields = dict[str, Any]
Metrics = dict[str, float | None]
Task = Literal["binary", "multiclass", "regression"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Dataset(TypedDict):
    id: str
    name: str
    created_at: str
    n_rows: int
    n_bytes: int
    sha256: str
    reading: Fields
    columns: list[Fields]
    warnings: list[str]


class Scores(TypedDict):
    validation: Metrics
    test: Metrics | None
    n_test_rows: int | None
    test_intervals: dict[str, list[float]] | None
    test_baseline: Metrics | None


class Model(TypedDict):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    description: str | None
    tags: dict[str, str]
    job_id: str | None
    dataset_id: str | None
    created_at: str
    n_bytes: int
    algorithm: str
    task: Task
    target: str
    classes: list[Label] | None
    positive_class: Label | None
    threshold: float | None
    link: str
    blend: dict[str, float] | None
    features: list[Fields]
    ignored_columns: list[Fields]
    n_prototypes: int | None
    metrics: Scores
    phase1_metrics: Scores | None
    metrics_of: str
    metrics_note: str | None
    feature_importance: list[Fields] | None
    config: Fields
    training: Fields
    warnings: list[str]


class AliasedModel(Model):
    differences: list[str]


class AliasMove(TypedDict):
    moved_at: str
    model_id: str | None
    version: int | None
    previous_model_id: str | None
    previous_version: int | None


class Epoch(TypedDict):
    phase: int | None
    refit: bool
    epoch: int
    max_epochs: int
    losses: dict[str, float]
    validation: dict[str, float] | None
    seconds: float


class Job(TypedDict):
    id: str
    kind: Literal["train", "compare", "tune", "score"]
    parent_id: str | None
    status: JobStatus
    attempt: int
    dataset_id: str
    name: str | None
    task: Task | None
    device: str
    config: Fields
    cancel_requested: bool
    progress: Epoch | None
    resumed_from: Fields | None
    model_id: str | None
    result: Fields | None
    warnings: list[str]
    error: dict[str, str] | None
    created_at: str
    started_at: str | None
    finished_at: str | None


class Event(TypedDict):
    """`data` is an Epoch or a Job, as `event` says."""

    event: str
    data: Any


class Candidate(TypedDict):
    rank: int | None
    algorithm: str
    job_id: str
    status: JobStatus
    model_id: str | None
    validation_score: float | None
    test_score: float | None
    test_interval: list[float] | None
    training_seconds: float | None
    cut_short: bool | None
    latency_ms: float | None
    metrics: Scores | None
    error: dict[str, str] | None


class Leaderboard(TypedDict):
    metric: str
    higher_is_better: bool
    items: list[Candidate]


class Trials(TypedDict):
    metric: str
    items: list[Fields]


class Prediction(TypedDict):
    prediction: Label
    probabilities: dict[str, float] | None
    coordinates: list[float] | None
    interval: NotRequired[dict[str, float]]
    segment: NotRequired[Fields]
    keep: NotRequired[Fields]


class Predictions(TypedDict):
    model_id: str
    predictions: list[Prediction]
    warnings: list[str]


class Prototype(TypedDict):
    index: int
    name: str
    kind: str
    vector: list[float]
    output: list[float]
    share: float
    row_share: float | None
    used: bool
    described_rows: str | None
    outcome: Fields | None
    features: list[Fields]
    rule: Fields | None
    note: str | None
    typical_row: Fields | None
    examples: list[Fields]


class Rule(TypedDict):
    text: str
    conditions: list[Fields]
    prediction: Label
    probabilities: dict[str, float] | None
    n_rows: int


class Figures(TypedDict):
    model_id: str
    mean_coordinates: list[Fields]
    prototype_cosines: list[list[float]]
    map: Fields | None


class Explanation(TypedDict):
    prediction: Label
    probabilities: dict[str, float] | None
    explained_class: Label | None
    baseline: float
    prototypes: list[Fields] | None
    features: list[Fields]
    interval: dict[str, float] | None
    segment: Fields | None
    keep: Fields | None


class Explanations(TypedDict):
    model_id: str
    explanations: list[Explanation]
    warnings: list[str]


class WhatIf(TypedDict):
    model_id: str
    column: str
    curves: list[Fields]
    warnings: list[str]


class Neighbours(TypedDict):
    model_id: str
    dataset_id: str
    rows: list[Fields]
    warnings: list[str]


class Comparison(TypedDict):
    model_id: str
    metric: str
    score: float | None
    other_score: float | None
    difference: float | None
    interval: list[float] | None
    verdict: Literal["better", "worse", "unclear"]
    per_prototype: list[Fields] | None


class Evaluation(TypedDict):
    model_id: str
    n_rows: int
    metrics: Metrics
    classes: list[Label] | None
    positive_class: Label | None
    per_class: list[Fields] | None
    confusion_matrix: list[list[int]] | None
    thresholds: list[Fields] | None
    residuals: Fields | None
    per_prototype: list[Fields] | None
    comparison: Comparison | None
    warnings: list[str]


class Drift(TypedDict):
    model_id: str
    n_rows: int
    drifted: bool
    columns: list[Fields]
    prototypes: list[Fields] | None
    transport_distance: float | None
    usual_transport_distance: float | None
    warnings: list[str]


class HeldOut(TypedDict):
    model_id: str
    part: Literal["test", "validation"]
    rows: list[Fields]


class Monitor(TypedDict):
    name: str
    id_column: str | None
    sample_rate: float
    retention_days: float
    created_at: str


class LabelCounts(TypedDict):
    n_labels: int
    n_matched: int
    n_unmatched: int
    warnings: list[str]


class LoggedRow(TypedDict):
    id: str | None
    logged_at: str
    model_id: str
    version: int
    row: Fields
    prediction: Label
    probabilities: dict[str, float] | None
    label: Label | None


class Erased(TypedDict):
    n_rows: int
    n_labels: int


class Section(TypedDict):
    n_rows: int
    n_labelled: int
    n_without_id: int
    model_id: str | None
    metrics: Metrics | None
    expected_metrics: Metrics | None
    predictions: Fields | None
    drifted: bool
    columns: list[Fields]
    prototypes: list[Fields] | None


class WindowSection(Section):
    start: str
    end: str


class VersionSection(Section):
    version: int


class Report(TypedDict):
    name: str
    window_s: int
    n_dropped: int
    total: Section
    windows: list[WindowSection]
    versions: list[VersionSection]
    warnings: list[str]


class Health(TypedDict):
    status: Literal["ok", "degraded"]


class Worker(TypedDict):
    id: str
    hostname: str
    device: str
    device_name: str
    queues: list[str]
    job_ids: list[str]
    started_at: str
