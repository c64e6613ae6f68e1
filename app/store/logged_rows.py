"""A monitor's rows and labels. Each change here is made to its tallies too."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, Select, delete, select
from sqlalchemy.orm import Session, aliased

from app.store import lookup, monitors, tallies
from app.store.database import Database, allow_slow, insert_many, upsert
from app.store.monitors import Versions
from app.store.tables import Label, LoggedRow, MonitorRow
from ptarl_core.monitoring import Baseline, LabelCell, read_facts, tally_of, truths_of

AT_ONCE = 5_000
"""Rows to a transaction, so that other writers never wait long."""

_LONGEST_KEY = 64
_BATCH_IDS_KEPT = 200
_SCAN_S = 900
_HAS_LABEL = (Label.monitor == LoggedRow.monitor) & (Label.key == LoggedRow.key)
_TALLIED = (LoggedRow.model_id, LoggedRow.logged_at, LoggedRow.key, LoggedRow.facts)


@dataclass(frozen=True)
class Batch:
    """Rows of one version."""

    id: str
    monitor_id: str
    model_id: str
    version: int
    baseline: Baseline
    times: np.ndarray
    keys: list[bytes | None]
    cells: list[str]
    facts: np.ndarray


def key_of(row_id: str) -> bytes:
    """Short ids keep their order, which an index takes in far more quickly than hashes."""
    text = row_id.encode()
    return text if len(text) <= _LONGEST_KEY else b"\xff" + hashlib.sha256(text).digest()


def append(database: Database, batch: Batch) -> None:
    """Safe to repeat."""
    with database.write() as session:
        monitor = monitors.locked(session, batch.monitor_id)
        if monitor is None or batch.id in monitor.batch_ids:
            return
        monitor.batch_ids = [batch.id, *monitor.batch_ids][:_BATCH_IDS_KEPT]
        baseline = monitors.admit(session, monitor, batch.model_id, batch.version, batch.baseline)
        data, size = batch.facts.tobytes(), batch.facts.itemsize
        columns: dict[str, Sequence[Any]] = {
            "monitor": [monitor.position] * len(batch.keys),
            "model_id": [batch.model_id] * len(batch.keys),
            "logged_at": batch.times.tolist(),
            "key": batch.keys,
            "cells": batch.cells,
            "facts": [data[start : start + size] for start in range(0, len(data), size)],
        }
        insert_many(session, LoggedRow, columns)
        labels = _labels(session, monitor, batch.keys)
        truths = truths_of(baseline, [labels.get(key) for key in batch.keys])
        change = partial(_change, baseline, batch.facts, None, truths)
        tallies.add(session, monitor, batch.model_id, batch.times, change)


def logged_times(
    database: Database, monitor: MonitorRow, keys: Sequence[bytes]
) -> dict[bytes, float]:
    """When a row of each was logged, if one was."""
    query = select(LoggedRow.key, LoggedRow.logged_at).where(_of(monitor), LoggedRow.key.in_(keys))
    with database.read() as session:
        return {key: at for key, at in session.connection().execute(query) if key is not None}


def label(database: Database, name: str, labels: dict[bytes, LabelCell]) -> int:
    """How many of them have a logged row."""
    with database.write() as session:
        monitor = monitors.find(session, name, lock=True)
        earlier = _labels(session, monitor, list(labels))
        rows = _tallied(session, _of(monitor) & LoggedRow.key.in_(labels))
        if changed := {key: own for key, own in labels.items() if earlier.get(key) != own}:
            common = {"monitor": monitor.position, "labelled_at": time.time()}
            row = upsert(session, Label)
            renewed = {"label": row.excluded.label, "labelled_at": row.excluded.labelled_at}
            session.connection().execute(
                row.on_conflict_do_update(index_elements=["monitor", "key"], set_=renewed),
                [common | {"key": key, "label": json.dumps(own)} for key, own in changed.items()],
            )
            _retally(session, monitor, [row for row in rows if row.key in changed], earlier, labels)
    return len({row.key for row in rows})


def erase(database: Database, name: str, key: bytes) -> tuple[int, int]:
    """How many rows and labels it had."""
    with database.write() as session:
        monitor = monitors.find(session, name, lock=True)
        n_rows = forget(session, monitor, LoggedRow.key == key)
        own = delete(Label).where(Label.monitor == monitor.position, Label.key == key)
        return n_rows, len(session.scalars(own.returning(Label.key)).all())


def forget(session: Session, monitor: MonitorRow, which: ColumnElement[bool]) -> int:
    """`monitor` is locked."""
    rows = _tallied(session, _of(monitor) & which)
    _retally(session, monitor, rows, _labels(session, monitor, [row.key for row in rows]), None)
    session.connection().execute(delete(LoggedRow).where(_of(monitor), which))
    return len(rows)


def page(
    database: Database, monitor: MonitorRow, key: bytes | None, limit: int, cursor: int | None
) -> tuple[lookup.RowPage[LoggedRow], dict[bytes | None, LabelCell]]:
    where = [_of(monitor)] if key is None else [_of(monitor), LoggedRow.key == key]
    found = lookup.page(database, LoggedRow, limit, cursor, *where)
    with database.read() as session:
        return found, _labels(session, monitor, [row.key for row in found.rows])


def labelled_models(database: Database, monitor: MonitorRow) -> set[str]:
    with database.read() as session:
        allow_slow(session, _SCAN_S)
        return set(session.scalars(_labelled(monitor, LoggedRow.model_id).distinct()))


def labelled(
    database: Database, monitor: MonitorRow
) -> Iterator[list[tuple[str, list[Any], LabelCell]]]:
    """Each labelled id's latest row, as its model's id, its cells and its label."""
    query = _labelled(monitor, LoggedRow.position, LoggedRow.model_id, LoggedRow.cells, Label.label)
    with database.snapshot() as session:
        allow_slow(session, _SCAN_S)
        rows = session.execute(
            query.order_by(LoggedRow.position), execution_options={"yield_per": AT_ONCE}
        )
        for part in rows.partitions():
            yield [(row.model_id, json.loads(row.cells), _label(row.label)) for row in part]


def _labelled(monitor: MonitorRow, *columns: Any) -> Select[*tuple[Any, ...]]:
    later = aliased(LoggedRow)
    is_later = (later.monitor == LoggedRow.monitor) & (later.key == LoggedRow.key)
    has_later = select(later.position).where(is_later, later.position > LoggedRow.position).exists()
    return (
        select(*columns)
        .select_from(LoggedRow)
        .join(Label, _HAS_LABEL)
        .where(_of(monitor), ~has_later)
    )


def _of(monitor: MonitorRow) -> ColumnElement[bool]:
    return LoggedRow.monitor == monitor.position


def _tallied(session: Session, where: ColumnElement[bool]) -> Sequence[Row[*tuple[Any, ...]]]:
    return session.connection().execute(select(*_TALLIED).where(where)).all()


def _labels(
    session: Session, monitor: MonitorRow, keys: Sequence[bytes | None]
) -> dict[bytes | None, LabelCell]:
    query = select(Label.key, Label.label).where(Label.monitor == monitor.position)
    if not (wanted := set(keys) - {None}) or not session.scalar(query.limit(1)):
        return {}
    rows = session.connection().execute(query.where(Label.key.in_(wanted)))
    return {key: _label(text) for key, text in rows}


@lru_cache(maxsize=1024)
def _label(text: str) -> LabelCell:
    name, value = json.loads(text)
    return name, value


def _retally(
    session: Session,
    monitor: MonitorRow,
    rows: Sequence[Row[*tuple[Any, ...]]],
    before: dict[Any, LabelCell],
    after: dict[Any, LabelCell] | None,
) -> None:
    """Takes the rows out as they were labelled, and unless `after` is None, puts them back in."""
    by_model, baselines = defaultdict(list), Versions(session, monitor).baselines
    for row in rows:
        by_model[row.model_id].append(row)
    for model_id, own in by_model.items():
        baseline = baselines[model_id]
        _, times, keys, stored = zip(*own, strict=True)
        old, new = (
            None if labels is None else truths_of(baseline, [labels.get(key) for key in keys])
            for labels in (before, after)
        )
        change = partial(_change, baseline, read_facts(baseline, stored), old, new)
        tallies.add(session, monitor, model_id, np.array(times), change)


def _change(
    baseline: Baseline,
    facts: np.ndarray,
    old: np.ndarray | None,
    new: np.ndarray | None,
    rows: np.ndarray,
) -> np.ndarray:
    before, after = (
        0 if y is None else tally_of(baseline, facts[rows], y[rows]) for y in (old, new)
    )
    return np.subtract(after, before)
