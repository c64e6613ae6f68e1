"""Prometheus metrics. Several API processes share theirs through files in one folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app.errors import DatabaseUnavailableError
from app.store import actors, jobs, workers
from app.store.database import Database
from app.store.tables import Kind, Status

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
MAX_MODEL_LABELS = 100

Gauges = Callable[[], Iterable[GaugeMetricFamily]]

_OTHER, _UNNAMED = "(other)", "(unnamed)"  # no name has brackets
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class _ModelSeries(NamedTuple):
    rows: Any
    warnings: Any
    seconds: Any


class Telemetry:
    def __init__(self, database: Database) -> None:
        self._registry = CollectorRegistry()
        common: dict[str, Any] = {"namespace": "ptarl", "registry": self._registry}
        if SHARED_FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(self._registry)
            common["registry"] = None
        self._database = database
        requests = Counter("http_requests", "Requests.", ["method", "route", "status"], **common)
        seconds = Histogram(
            "http_request_duration_seconds",
            "Latency.",
            ["method", "route"],
            buckets=_BUCKETS,
            **common,
        )
        self._series = lru_cache(maxsize=None)(
            lambda method, route, status: (
                requests.labels(method, route, status),
                seconds.labels(method, route),
            )
        )
        self._rows = Counter("predicted_rows", "Rows predicted by the API.", **common)
        labels = ["model", "version"]
        self._by_model = (
            Counter("model_rows", "Rows predicted.", labels, **common),
            Counter("model_warnings", "Warnings given with predictions.", labels, **common),
            Histogram(
                "model_request_duration_seconds", "Latency.", labels, buckets=_BUCKETS, **common
            ),
        )
        self._models: dict[tuple[str, str | None, int | None], _ModelSeries] = {}
        self._dropped = Counter("monitor_dropped_rows", "Rows not logged.", ["model"], **common)
        self._dropping: set[str] = set()
        self.loads = Counter("model_cache_loads", "Models loaded from the database.", **common)
        self.evictions = Counter("model_cache_evictions", "Models dropped to make room.", **common)
        common["multiprocess_mode"] = "livesum"
        self.cached_bytes = Gauge("model_cache_bytes", "Memory held by loaded models.", **common)
        self.cached_models = Gauge("model_cache_models", "Loaded models.", **common)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        counter, histogram = self._series(method, route, status)
        counter.inc()
        histogram.observe(seconds)

    def count_rows(
        self, name: str | None, version: int | None, n_rows: int, n_warnings: int
    ) -> None:
        series = self._of_model(name, version)
        self._rows.inc(n_rows)
        series.rows.inc(n_rows)
        if n_warnings:
            series.warnings.inc(n_warnings)

    def time_model(self, name: str | None, version: int | None, seconds: float) -> None:
        self._of_model(name, version).seconds.observe(seconds)

    def count_dropped(self, project: str, name: str, n_rows: int) -> None:
        label = f"{project}/{name}"
        if len(self._dropping) < MAX_MODEL_LABELS:
            self._dropping.add(label)
        self._dropped.labels(label if label in self._dropping else f"{project}/{_OTHER}").inc(
            n_rows
        )

    def _of_model(self, name: str | None, version: int | None) -> _ModelSeries:
        project = actors.project()
        if series := self._models.get((project, name, version)):
            return series
        if len(self._models) >= MAX_MODEL_LABELS and name != _OTHER:
            return self._of_model(_OTHER, None)
        labels = f"{project}/{name or _UNNAMED}", version or ""
        series = _ModelSeries(*(family.labels(*labels) for family in self._by_model))
        self._models[project, name, version] = series
        return series

    def exposition(self, more: Gauges = tuple, *, database_is_up: bool = True) -> bytes:
        stored = _Stored(self._database, more, database_is_up)
        return generate_latest(stored) + generate_latest(_OfProject(self._registry))


class _OfProject(Collector):
    """A model is counted as `project/name`. A caller sees its own project's, by the name alone."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def collect(self) -> Iterator[Metric]:
        prefix = f"{actors.project()}/"
        for family in self._registry.collect():
            family.samples = [
                s._replace(labels=s.labels | {"model": model.removeprefix(prefix)}) if model else s
                for s in family.samples
                if not (model := s.labels.get("model")) or model.startswith(prefix)
            ]
            yield family


class _Stored(Collector):
    """What the database knows is read when it is asked for, and so is alike in every process."""

    def __init__(self, database: Database, more: Gauges, is_up: bool) -> None:
        self._database, self._more, self._is_up = database, more, is_up

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = None
        with suppress(DatabaseUnavailableError):
            if self._is_up:
                n_workers = len(workers.live(self._database))
                more = list(self._more())
                depth = jobs.n_queued(self._database)
                counts = jobs.count_by_status(self._database)
        yield GaugeMetricFamily("ptarl_database_up", "1 if it answers.", counts is not None)
        if counts is None:
            return
        family = GaugeMetricFamily("ptarl_jobs", "Stored jobs.", labels=["kind", "status"])
        for kind in get_args(Kind):
            for status in get_args(Status):
                family.add_metric([kind, status], counts.get((kind, status), 0))
        yield family
        yield GaugeMetricFamily("ptarl_queue_depth", "Jobs that wait for a worker.", depth)
        yield GaugeMetricFamily("ptarl_workers", "Live workers.", n_workers)
        yield from more
