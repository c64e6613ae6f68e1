"""What monitors have to tell, to people and to Prometheus."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from prometheus_client.core import GaugeMetricFamily

from app.errors import NotFoundError
from app.services.monitoring.log import MonitorLog
from app.services.telemetry import MAX_MODEL_LABELS
from app.store import log_writers, monitors, tallies
from app.store.database import Database
from app.store.tallies import DAY, HOUR, TallyReading
from ptarl_core.base import Record
from ptarl_core.errors import quote
from ptarl_core.monitoring import Section, make_section
from ptarl_core.tables import poll

_DRAIN_S = 1.0
_GAUGES = {
    "rows": "Rows logged",
    "labelled_rows": "Rows with a label",
    "drifted": "1 if a column or a prototype has drifted",
    "drift_score": "The largest score of any column",
    "score": "On the labelled rows",
    "expected_score": "Foretold for the rows with no label",
}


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
    window_s: int
    n_dropped: int
    """Rows that were not logged since the monitor was made, for want of room or of time."""
    gaps: list[Gap]
    """Times in which an API process that was killed, or is cut off, may have lost rows."""
    total: Section
    windows: list[Window]
    """Those with rows, the oldest first."""
    versions: list[Version]
    warnings: list[str]


class Reports:
    def __init__(self, database: Database, log: MonitorLog) -> None:
        self._database, self._log = database, log

    def report(self, name: str, window_s: int, n_windows: int) -> Report:
        is_drained = self._log.drain(_DRAIN_S)
        with tallies.reading(self._database, name) as reading:
            everything, windows = reading.since(0, DAY), list(reading.windows(window_s, n_windows))
        monitor, baselines = reading.monitor, reading.versions.baselines

        def section(sums: tallies.Sums) -> Section:
            poll()
            return make_section(sums, baselines)

        total = section(everything)
        warnings = list(_warnings(reading, total, list(everything)))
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
            name: GaugeMetricFamily(
                f"ptarl_monitor_{name}",
                f"{text}, in the last day.",
                labels=["model", "metric"] if name in ("score", "expected_score") else ["model"],
            )
            for name, text in _GAUGES.items()
        }
        names = [row.name for row in monitors.everything(self._database) if row.name]
        for name in names[:MAX_MODEL_LABELS]:
            with suppress(NotFoundError), tallies.reading(self._database, name) as reading:
                found = make_section(
                    reading.since(time.time() - DAY, HOUR), reading.versions.baselines
                )
                worst = max((column.score or 0 for column in found.columns), default=0)
                figures = found.n_rows, found.n_labelled, found.drifted, worst
                for family, figure in zip(families.values(), figures, strict=False):
                    family.add_metric([name], figure)
                for kind, scores in (
                    ("score", found.metrics),
                    ("expected_score", found.expected_metrics),
                ):
                    for metric, score in (scores or {}).items():
                        if score is not None:
                            families[kind].add_metric([name, metric], score)
        yield from families.values()


def _warnings(reading: TallyReading, total: Section, model_ids: list[str]) -> Iterator[str]:
    baselines, id_column = reading.versions.baselines, reading.monitor.config["id_column"]
    if total.model_id is None:
        return
    if id_column is not None and total.n_without_id:
        yield f"{total.n_without_id} rows came with no {quote(id_column)}, and so get no label."
    if not all(baselines[key].is_like(baselines[total.model_id]) for key in model_ids):
        yield "The versions differ in their target or classes, so see `versions` for their scores."
    if not all(baselines[key].is_calibrated for key in model_ids):
        yield "`class_weight` skews the probabilities, so `expected_metrics` do not hold."


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
