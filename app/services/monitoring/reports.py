"""What monitors have to tell, to people and to Prometheus."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, get_args

from prometheus_client.core import GaugeMetricFamily

from app.errors import NotFoundError
from app.services.monitoring.health import current_health
from app.services.monitoring.log import MonitorLog
from app.services.telemetry import MAX_MODEL_LABELS
from app.store import log_writers, models, monitors, tallies
from app.store.database import Database
from app.store.tallies import DAY, HOUR, TallyReading
from ptarl_core.base import Record
from ptarl_core.errors import counted, quote
from ptarl_core.monitoring import Health, HealthReport, Section, make_section
from ptarl_core.tables import poll

_DRAIN_S = 1.0
_GAUGES = {
    "rows": ("Rows logged in the last day.",),
    "labelled_rows": ("Those with a label.",),
    "drifted": ("1 if the served version's rows of the last day have drifted.",),
    "drift_score": ("The largest score of any of their columns.",),
    "score": ("On those with a label.", "metric"),
    "expected_score": ("Foretold for those with none.", "metric"),
    "health": ("1 for the served version's health, by its latest labels.", "health"),
}


class Total(Section, HealthReport):
    """Its health comes first."""


class Window(Section):
    start: datetime
    end: datetime


class Version(Section):
    version: int


class Gap(Record):
    start: datetime
    end: datetime


class Report(Record):
    name: str
    version: int
    """The one that `total` and `windows` are of. With `all`, the one that `health` is of."""
    total: Total
    window_s: int
    n_dropped: int
    """Rows that were not logged since the monitor was made, for want of room or of time."""
    gaps: list[Gap]
    """Times in which an API process that was killed, or is cut off, may have lost rows."""
    windows: list[Window]
    """Those with rows, the oldest first."""
    versions: list[Version]
    """All that have rows."""
    warnings: list[str]


class Reports:
    def __init__(self, database: Database, log: MonitorLog) -> None:
        self._database, self._log = database, log

    def report(
        self, name: str, window_s: int, n_windows: int, version: int | Literal["all"] | None = None
    ) -> Report:
        """By default of the version that is now served."""
        is_drained = self._log.drain(_DRAIN_S)
        with tallies.reading(self._database, name) as reading:
            number = version if isinstance(version, int) else reading.served_version()
            numbers = reading.versions.numbers
            chosen = [key for key in numbers if version == "all" or numbers[key] == number]
            everything = reading.since(0, DAY)
            windows = list(reading.windows(window_s, n_windows, chosen))
        if version and not chosen:
            models.get(self._database, f"{name}:{version}")  # which may only have no rows yet
        monitor, baselines = reading.monitor, reading.versions.baselines

        def section(sums: tallies.Sums) -> Section:
            poll()
            return make_section(sums, baselines)

        shown = {key: everything[key] for key in chosen if key in everything}
        health = current_health(self._database, name, number, max_age_s=0)
        total = Total(**dict(health), **dict(section(shown)))
        warnings = list(_warnings(reading, total, list(shown)))
        kept_since = time.time() - monitor.config["retention_days"] * DAY
        found = log_writers.gaps(self._database, max(kept_since, monitor.created_at.timestamp()))
        if gaps := [Gap(start=_moment(start), end=_moment(end)) for start, end in found]:
            warnings.append(
                "The log may have a gap: an API process was killed, or lost the database, and "
                "`n_dropped` does not count the rows that it held. `gaps` says when."
            )
        if not is_drained:
            warnings.append("The newest rows are still being written, and are not counted yet.")
        return Report(
            name=name,
            version=number,
            window_s=window_s,
            n_dropped=monitor.n_dropped + self._log.n_dropped(monitor.id),
            gaps=gaps,
            total=total,
            windows=[
                Window(start=_moment(start), end=_moment(start + window_s), **dict(section(sums)))
                for start, sums in windows
            ],
            versions=[
                Version(version=number, **dict(section({key: everything[key]})))
                for key, number in reversed(reading.versions.numbers.items())
                if key in everything
            ],
            warnings=warnings,
        )

    def gauges(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"ptarl_monitor_{name}", text, labels=["model", *labels])
            for name, (text, *labels) in _GAUGES.items()
        }
        names = [row.name for row in monitors.everything(self._database) if row.name]
        for name in names[:MAX_MODEL_LABELS]:
            with suppress(NotFoundError):
                for kind, labels, figure in _samples(self._database, name):
                    families[kind].add_metric([name, *labels], figure)
        yield from families.values()


def _samples(database: Database, name: str) -> Iterator[tuple[str, list[str], float]]:
    with tallies.reading(database, name) as reading:
        version, sums = reading.served_version(), reading.since(time.time() - DAY, HOUR)
    baselines, served = reading.versions.baselines, reading.versions.model_id(version)
    sections = {key: make_section({key: tally}, baselines) for key, tally in sums.items()}
    found, health = sections.get(served or "", Section()), current_health(database, name, version)
    yield "rows", [], sum(section.n_rows for section in sections.values())
    yield "labelled_rows", [], sum(section.n_labelled for section in sections.values())
    yield "drifted", [], found.drifted
    yield "drift_score", [], max((column.score or 0 for column in found.columns), default=0)
    for kind, scores in (("score", found.metrics), ("expected_score", found.expected_metrics)):
        yield from ((kind, [name], x) for name, x in (scores or {}).items() if x is not None)
    yield from (("health", [state], state == health.health) for state in get_args(Health))


def _warnings(reading: TallyReading, total: Section, model_ids: list[str]) -> Iterator[str]:
    baselines, id_column = reading.versions.baselines, reading.monitor.config["id_column"]
    if total.model_id is None:
        return
    if id_column is not None and total.n_without_id:
        rows = counted(total.n_without_id, "row")
        yield f"{rows} came with no {quote(id_column)} to match a label by."
    if not all(baselines[key].is_like(baselines[total.model_id]) for key in model_ids):
        yield "The versions differ in their target or classes, so see `versions` for their scores."
    if not all(baselines[key].is_calibrated for key in model_ids):
        yield (
            "The model's file does not say how `class_weight` skewed its probabilities, so it has "
            "no `expected_metrics`. Train it again."
        )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
