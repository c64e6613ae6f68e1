"""How a version is doing on its latest labels, and where it errs if it does worse."""

import math
import time
from dataclasses import dataclass

import numpy as np

from app.store import logged_rows, tallies
from app.store.database import Database
from app.store.tables import MonitorRow
from ptarl_core.monitoring import (
    Baseline,
    Cause,
    HealthReport,
    empty_tally,
    find_causes,
    judge_health,
    named_sums,
    read_facts,
    table_of_cells,
    truths_of,
)

_ENOUGH_LABELS = 2_000  # beyond which earlier days would only hide what has just gone wrong
_MOST_ROWS, _MOST_CELLS = 10_000, 300_000  # of a search for causes
_POLLED_AGE_S = 300.0


@dataclass(frozen=True)
class _Search:
    model_id: str
    sums: bytes
    at: float
    causes: list[Cause]


_searches: dict[str, _Search] = {}
"""Each monitor's last, by its id."""


def current_health(
    database: Database, name: str, version: int | None = None, max_age_s: float = _POLLED_AGE_S
) -> HealthReport:
    """By default of the version now served. While labels keep coming, its causes may be so old."""
    with tallies.reading(database, name) as reading:
        version = version or reading.served_version()
        subject, model_id = f"Version {version}", reading.versions.model_id(version)
        if model_id is None:
            return HealthReport(health="unknown", summary=f"{subject} has no logged rows yet.")
        baseline, first = reading.versions.baselines[model_id], 0
        sums = named_sums(baseline, total := empty_tally(baseline))["losses"]
        for start, tally in reading.latest(model_id):
            total += tally
            first = start
            if sums["n"] >= _ENOUGH_LABELS:
                break
        monitor, n_ids = reading.monitor, reading.count_labels(int(sums["n"]))

    def search() -> list[Cause]:
        last, now = _searches.get(monitor.id), time.monotonic()
        is_recent = last and (last.sums == sums.tobytes() or now < last.at + max_age_s)
        if not (last and is_recent and last.model_id == model_id):
            causes = _causes(database, monitor, model_id, baseline, first, n_ids)
            last = _searches[monitor.id] = _Search(model_id, sums.tobytes(), now, causes)
        return last.causes

    return judge_health(baseline, sums, n_ids, subject, search)


def _causes(
    database: Database,
    monitor: MonitorRow,
    model_id: str,
    baseline: Baseline,
    since: int,
    n_ids: int,
) -> list[Cause]:
    """Among each id's latest row, or an even sample of those."""
    width = len(baseline.features) + baseline.target.n_outputs
    step = math.ceil(n_ids / min(_MOST_ROWS, _MOST_CELLS / width))
    rows = logged_rows.labelled_sample(database, monitor, model_id, since, step)
    truths = truths_of(baseline, [labels for *_, labels in rows])
    if not (rows := [row for row, y in zip(rows, truths, strict=True) if not np.isnan(y)]):
        return []
    cells, facts, _ = zip(*rows, strict=True)
    table, known = table_of_cells(baseline, cells), truths[~np.isnan(truths)]
    found = find_causes(baseline, table, read_facts(baseline, facts), known)
    return [cause.model_copy(update={"n_rows": cause.n_rows * step}) for cause in found]
