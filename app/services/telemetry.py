"""Prometheus metrics. Several API processes share theirs through files in one folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app.errors import DatabaseUnavailableError
from app.store import jobs, workers
from app.store.database import Database
from app.store.tables import COMPARE, Kind, Status

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Telemetry:
    def __init__(self, database: Database) -> None:
        self._registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "ptarl", "registry": self._registry}
        if SHARED_FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(self._registry)
            own["registry"] = None
        self._database = database
        requests = Counter("http_requests", "Requests.", ["method", "route", "status"], **own)
        seconds = Histogram(
            "http_request_duration_seconds",
            "Latency.",
            ["method", "route"],
            buckets=_BUCKETS,
            **own,
        )
        self._series = lru_cache(maxsize=None)(
            lambda method, route, status: (
                requests.labels(method, route, status),
                seconds.labels(method, route),
            )
        )
        self.rows = Counter("predicted_rows", "Rows predicted by the API.", **own)
        self.loads = Counter("model_cache_loads", "Models loaded from the database.", **own)
        self.evictions = Counter("model_cache_evictions", "Models dropped to make room.", **own)
        own["multiprocess_mode"] = "livesum"
        self.cached_bytes = Gauge("model_cache_bytes", "Memory held by loaded models.", **own)
        self.cached_models = Gauge("model_cache_models", "Loaded models.", **own)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        counter, histogram = self._series(method, route, status)
        counter.inc()
        histogram.observe(seconds)

    def exposition(self, *, database_is_up: bool = True) -> bytes:
        stored = _Stored(self._database, database_is_up)
        return generate_latest(stored) + generate_latest(self._registry)


class _Stored(Collector):
    """What the database knows is read when it is asked for, and so is alike in every process."""

    def __init__(self, database: Database, is_up: bool) -> None:
        self._database, self._is_up = database, is_up

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = None
        with suppress(DatabaseUnavailableError):
            if self._is_up:
                n_workers = len(workers.live(self._database))
                counts = jobs.count_by_status(self._database)
        yield GaugeMetricFamily("ptarl_database_up", "1 if it answers.", counts is not None)
        if counts is None:
            return
        family = GaugeMetricFamily("ptarl_jobs", "Stored jobs.", labels=["kind", "status"])
        for kind in get_args(Kind):
            for status in get_args(Status):
                family.add_metric([kind, status], counts.get((kind, status), 0))
        yield family
        depth = sum(counts.get((kind, "queued"), 0) for kind in get_args(Kind) if kind != COMPARE)
        yield GaugeMetricFamily("ptarl_queue_depth", "Jobs that wait for a worker.", depth)
        yield GaugeMetricFamily("ptarl_workers", "Live workers.", n_workers)
