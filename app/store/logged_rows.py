"""A monitor's rows and labels. Each change here is made to its tallies too."""

import hashlib
import json
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, compress
from typing import Any

import numpy as np
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Row, Select, delete, select
from sqlalchemy.orm import Session, aliased

from app.store import audit, monitors, tallies
from app.store.database import Database, allow_slow, clock_error, insert_many, put_rows
from app.store.monitors import Versions
from app.store.tables import Erasure, IdempotencyKey, Label, LoggedRow, MonitorRow
from ptarl_core.model import Predictions, Predictor
from ptarl_core.monitoring import (
    Baseline,
    Labels,
    cells_of,
    facts_of,
    read_facts,
    relabeller,
    tally_of,
    truths_of,
)
from ptarl_core.tables import Table

AT_ONCE = 5_000
"""Rows to a transaction, so that other writers never wait long."""

_CELLS_AT_ONCE = 250_000
_LONGEST_KEY = 64
_SCAN_S = 900
_PRIME = 10_007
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
    requests: list[tuple[str | None, int]]
    """For each run of rows: a digest that a repeat of its request would have too, and its size."""
    remembered_s: float = 0
    """How long a repeat may take to come, if that is over a day."""

    @classmethod
    def of(
        cls,
        source: tuple[str, str, int, Baseline],
        predictor: Predictor,
        table: Table,
        found: Predictions,
        ids: list[str | None],
        extras: list[list[str | None]],
        times: np.ndarray,
    ) -> "Batch":
        """`source` is the fields from `monitor_id` to `baseline`."""
        baseline, has_id = source[-1], [row_id is not None for row_id in ids]
        rows = zip(ids, *cells_of(baseline, table), *zip(*extras, strict=True), strict=True)
        return cls(
            secrets.token_hex(8),
            *source,
            times=times,
            keys=[None if row_id is None else key_of(row_id) for row_id in ids],
            cells=[to_json(row).decode() for row in rows],
            facts=facts_of(baseline, predictor, table, found, has_id),
            requests=[(None, len(ids))],
        )


def rows_in_a_batch(predictor: Predictor) -> int:
    width = len(predictor.features) + predictor.spec.target.n_outputs
    return min(AT_ONCE, max(1, _CELLS_AT_ONCE // (width + len(predictor.prototype_names))))


def key_of(row_id: str) -> bytes:
    """Short ids keep their order, which an index takes in far more quickly than hashes."""
    text = row_id.encode()
    return text if len(text) <= _LONGEST_KEY else b"\xff" + hashlib.sha256(text).digest()


def append(database: Database, batch: Batch) -> None:
    """Safe to repeat."""
    with database.write() as session:
        if (monitor := monitors.locked_for_batch(session, batch.monitor_id, batch.id)) is None:
            return
        baseline = monitors.admit(session, monitor, batch.model_id, batch.version, batch.baseline)
        wanted = _are_new(session, batch) & ~_are_erased(session, monitor, batch)
        if not (keys := list(compress(batch.keys, wanted))):
            return
        times, facts = batch.times[wanted], batch.facts[wanted]
        data, size = facts.tobytes(), facts.itemsize
        columns: dict[str, Sequence[Any]] = {
            "monitor": [monitor.position] * len(keys),
            "model_id": [batch.model_id] * len(keys),
            "logged_at": times.tolist(),
            "key": keys,
            "cells": list(compress(batch.cells, wanted)),
            "facts": [data[start : start + size] for start in range(0, len(data), size)],
        }
        insert_many(session, LoggedRow, columns)
        labels = _labels(session, monitor, keys)
        truths = truths_of(baseline, [labels.get(key) for key in keys])
        change = partial(_change, baseline, facts, None, truths)
        tallies.add(session, monitor, batch.model_id, times, change)


def _are_new(session: Session, batch: Batch) -> np.ndarray:
    """False for the rows of a request that has been logged. The others are from now on."""
    digests, sizes = zip(*batch.requests, strict=True)
    firsts = {digest: place for place, digest in reversed(list(enumerate(digests))) if digest}
    if firsts:
        for digest in session.scalars(
            select(IdempotencyKey.digest).where(IdempotencyKey.digest.in_(firsts))
        ):
            del firsts[digest]
    if firsts:
        expires_at = time.time() + max(batch.remembered_s, tallies.DAY)
        common = {"fingerprint": "", "resource_id": "", "expires_at": expires_at}
        columns = {name: [value] * len(firsts) for name, value in common.items()}
        insert_many(session, IdempotencyKey, {"digest": list(firsts), **columns})
    return np.repeat([not key or firsts.get(key) == i for i, key in enumerate(digests)], sizes)


def _are_erased(session: Session, monitor: MonitorRow, batch: Batch) -> np.ndarray:
    """True for a row that was predicted before its id was erased."""
    times = batch.times - clock_error(session)
    query = select(Erasure.digest, Erasure.erased_at).where(
        Erasure.monitor == monitor.position, Erasure.erased_at >= float(times.min())
    )
    if not (erased := dict(session.execute(query).all())):
        return np.zeros(len(times), bool)
    return times <= [erased.get(_digest(monitor, key), 0) if key else 0 for key in batch.keys]


def _digest(monitor: MonitorRow, key: bytes) -> bytes:
    return hashlib.sha256(monitor.id.encode() + key).digest()


def logged_times(
    database: Database, monitor: MonitorRow, keys: Sequence[bytes]
) -> dict[bytes, float]:
    """When a row of each was logged, if one was."""
    query = select(LoggedRow.key, LoggedRow.logged_at).where(_of(monitor), LoggedRow.key.in_(keys))
    with database.read() as session:
        return {key: at for key, at in session.connection().execute(query) if key is not None}


def label(database: Database, name: str, labels: dict[bytes, Labels]) -> int:
    """How many of them have a logged row."""
    with database.write() as session:
        monitor = monitors.find(session, name, lock=True)
        earlier = _labels(session, monitor, list(labels))
        rows = _tallied(session, _of(monitor) & LoggedRow.key.in_(labels))
        relabel = relabeller(list(Versions(session, monitor).baselines.values()))
        later = {key: relabel(earlier.get(key, ()), new) for key, new in labels.items()}
        if changed := {key: new for key, new in later.items() if earlier.get(key) != new}:
            now = time.time()
            stored = [
                {"key": key, "label": json.dumps([*chain(*new)]), "labelled_at": now}
                for key, new in changed.items()
            ]
            put_rows(session, Label, stored, monitor=monitor.position)
            rows_changed = [row for row in rows if row.key in changed]
            recount(session, monitor, _retally(session, monitor, rows_changed, earlier, later))
            audit.record(session, "monitor.label", name, n_labels=len(changed))
    return len({row.key for row in rows})


def erase(database: Database, name: str, keys: set[bytes]) -> tuple[int, int]:
    """How many rows and labels they had. `append` will leave out those that it has yet to get."""
    with database.write() as session:
        monitor = monitors.find(session, name, lock=True)
        n_rows = forget(session, monitor, LoggedRow.key.in_(keys))
        labels = delete(Label).where(Label.monitor == monitor.position, Label.key.in_(keys))
        n_labels = session.connection().execute(labels).rowcount
        now = time.time() - clock_error(session)
        erasures = [{"digest": _digest(monitor, key)} for key in keys]
        put_rows(session, Erasure, erasures, monitor=monitor.position, erased_at=now)
        audit.record(session, "monitor.erase", name, n_rows=n_rows, n_labels=n_labels)
    return n_rows, n_labels


def forget(session: Session, monitor: MonitorRow, which: ColumnElement[bool]) -> int:
    """`monitor` is locked."""
    rows = _tallied(session, _of(monitor) & which)
    labels = _labels(session, monitor, [row.key for row in rows])
    spoiled = _retally(session, monitor, rows, labels, None)
    session.connection().execute(delete(LoggedRow).where(_of(monitor), which))
    recount(session, monitor, spoiled)
    return len(rows)


def recount(session: Session, monitor: MonitorRow, days: set[tuple[str, int]]) -> None:
    """Makes the tallies of these models' days anew from their rows. `monitor` is locked."""
    for model_id, day in days:
        allow_slow(session, _SCAN_S)
        tallies.clear(session, monitor, model_id, day)
        query = select(*_TALLIED).where(of_day(monitor, model_id, day))
        for rows in session.execute(query, execution_options={"yield_per": AT_ONCE}).partitions():
            labels = _labels(session, monitor, [row.key for row in rows])
            _retally(session, monitor, rows, None, labels)


def of_day(monitor: MonitorRow, model_id: str, day: int) -> ColumnElement[bool]:
    is_that_day = (LoggedRow.logged_at >= day) & (LoggedRow.logged_at < day + tallies.DAY)
    return _of(monitor) & (LoggedRow.model_id == model_id) & is_that_day


def newest(
    database: Database, monitor: MonitorRow, key: bytes | None, limit: int, cursor: int | None
) -> Generator[tuple[LoggedRow, Labels], None, None]:
    """A few are read at a time, as each may be large."""
    query = select(LoggedRow, Label.label).outerjoin(Label, _HAS_LABEL).where(_of(monitor))
    if key is not None:
        query = query.where(LoggedRow.key == key)
    if cursor is not None:
        query = query.where(LoggedRow.position <= cursor)
    query = query.order_by(LoggedRow.position.desc()).limit(limit)
    with (
        database.read() as session,
        session.execute(query, execution_options={"yield_per": 20}) as rows,
    ):
        yield from ((row, _parsed(label or "[]")) for row, label in rows)


def labelled_models(database: Database, monitor: MonitorRow, among: Collection[str]) -> set[str]:
    with database.read() as session:
        allow_slow(session, _SCAN_S)
        return set(session.scalars(_labelled(monitor, among, LoggedRow.model_id).distinct()))


def labelled(
    database: Database, monitor: MonitorRow, among: Collection[str]
) -> Iterator[list[tuple[str, list[Any], Labels]]]:
    """Each labelled id's latest row by one of these models: the model's id, cells and labels."""
    query = _labelled(monitor, among, LoggedRow.model_id, LoggedRow.cells, Label.label)
    with database.snapshot() as session:
        allow_slow(session, _SCAN_S)
        rows = session.execute(
            query.order_by(LoggedRow.position), execution_options={"yield_per": AT_ONCE}
        )
        for part in rows.partitions():
            yield [(row.model_id, json.loads(row.cells), _parsed(row.label)) for row in part]


def labelled_sample(
    database: Database, monitor: MonitorRow, model_id: str, since: float, step: int
) -> list[tuple[list[Any], bytes, Labels]]:
    """One in `step` of each labelled id's latest row by this model: its cells, facts and labels."""
    query = _labelled(monitor, [model_id], LoggedRow.cells, LoggedRow.facts, Label.label)
    # Scrambled, since rows and labels often come in regular turns.
    scrambled = LoggedRow.position % _PRIME * (LoggedRow.position % _PRIME + 1) % _PRIME
    query = query.where(LoggedRow.logged_at >= since, scrambled % step == 0)
    with database.read() as session:
        allow_slow(session, _SCAN_S)
        rows = session.execute(query.order_by(LoggedRow.position))
        return [(json.loads(row.cells)[1:], row.facts, _parsed(row.label)) for row in rows]


def _labelled(
    monitor: MonitorRow, among: Collection[str], *columns: Any
) -> Select[*tuple[Any, ...]]:
    later = aliased(LoggedRow)
    is_same = (later.monitor == LoggedRow.monitor) & (later.key == LoggedRow.key)
    is_later = (later.position > LoggedRow.position) & later.model_id.in_(among)
    has_later = select(later.position).where(is_same, is_later).exists()
    return (
        select(*columns)
        .select_from(LoggedRow)
        .join(Label, _HAS_LABEL)
        .where(_of(monitor), LoggedRow.model_id.in_(among), ~has_later)
    )


def _of(monitor: MonitorRow) -> ColumnElement[bool]:
    return LoggedRow.monitor == monitor.position


def _tallied(session: Session, where: ColumnElement[bool]) -> Sequence[Row[*tuple[Any, ...]]]:
    return session.connection().execute(select(*_TALLIED).where(where)).all()


def _labels(
    session: Session, monitor: MonitorRow, keys: Sequence[bytes | None]
) -> dict[bytes | None, Labels]:
    query = select(Label.key, Label.label).where(Label.monitor == monitor.position)
    if not (wanted := set(keys) - {None}) or not session.scalar(query.limit(1)):
        return {}
    rows = session.connection().execute(query.where(Label.key.in_(wanted)))
    return {key: _parsed(text) for key, text in rows}


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Labels:
    flat = json.loads(text)
    return tuple(zip(flat[::2], flat[1::2], strict=True))


def _retally(
    session: Session,
    monitor: MonitorRow,
    rows: Sequence[Row[*tuple[Any, ...]]],
    before: dict[Any, Labels] | None,
    after: dict[Any, Labels] | None,
) -> set[tuple[str, int]]:
    """Takes the rows out as labelled `before`, and puts them in as `after`, unless that is None.

    It gives the models' days that need a `recount`.
    """
    spoiled: set[tuple[str, int]] = set()
    by_model, baselines = defaultdict(list), Versions(session, monitor).baselines
    for row in rows:
        by_model[row.model_id].append(row)
    for model_id, its_rows in by_model.items():
        baseline = baselines[model_id]
        _, times, keys, stored = zip(*its_rows, strict=True)
        old, new = (
            None if labels is None else truths_of(baseline, [labels.get(key) for key in keys])
            for labels in (before, after)
        )
        change = partial(_change, baseline, read_facts(baseline, stored), old, new)
        days = tallies.add(session, monitor, model_id, np.array(times), change)
        spoiled |= {(model_id, day) for day in days}
    return spoiled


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
