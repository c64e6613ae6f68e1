"""A monitor's sums by minute, hour and day. They change in one transaction with its rows."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.orm import Session

from app.store import monitors
from app.store.database import Database, put_rows
from app.store.monitors import Versions
from app.store.tables import Label, MonitorRow, Tally
from ptarl_core.monitoring import add_packed, empty_tally, pack

MINUTE, HOUR, DAY = 60, 3600, 86_400

Sums = dict[str, np.ndarray]
"""By model id."""

_WORST_FALL = 1e4
_MONDAY = 4 * DAY  # the first of 1970, so that a window of 7 days is a week


def add(
    session: Session,
    monitor: MonitorRow,
    model_id: str,
    times: np.ndarray,
    change_of: Callable[[np.ndarray], np.ndarray],
) -> set[int]:
    """`change_of` gives what some of the rows add, by their places in `times`.

    It gives the days in which a sum fell so far that it may have lost its other rows' digits.
    """
    spoiled = set()
    for seconds in (MINUTE, HOUR, DAY):
        starts = (times // seconds * seconds).astype(np.int64)
        for start in np.unique(starts).tolist():
            if seconds == MINUTE and start < _first_minute() - HOUR / 2:
                continue
            key = {
                "monitor": monitor.position,
                "seconds": seconds,
                "start": start,
                "model_id": model_id,
            }
            change = change_of(np.flatnonzero(starts == start))
            tally = change.copy()
            if earlier := session.scalar(select(Tally.data).filter_by(**key)):
                add_packed(tally, earlier)
            if data := pack(tally):
                put_rows(session, Tally, [{"data": data}], **key)
                if (np.abs(change) > _WORST_FALL * (np.abs(tally) + 1)).any():
                    spoiled.add(start - start % DAY)
            else:
                session.execute(delete(Tally).filter_by(**key))
    return spoiled


def clear(session: Session, monitor: MonitorRow, model_id: str, day: int) -> None:
    query = delete(Tally).filter_by(monitor=monitor.position, model_id=model_id)
    session.connection().execute(query.where(Tally.start.between(day, day + DAY - 1)))


def sweep_minutes(database: Database, monitor: MonitorRow) -> None:
    database.sweep(Tally, _of(monitor, MINUTE) & (Tally.start < _first_minute() - HOUR))


class TallyReading:
    """Of one monitor, as it stands at one moment."""

    def __init__(self, session: Session, name: str) -> None:
        self._session, self.monitor = session, monitors.find(session, name)
        self.versions = Versions(session, self.monitor)

    def since(self, start: float, seconds: int) -> Sums:
        return next((sums for _, sums in self._sums(seconds, start, lambda _: 0)), {})

    def latest(self, model_id: str | None) -> Iterator[tuple[int, np.ndarray]]:
        """One model's days by their starts, the newest first."""
        where = _of(self.monitor, DAY), Tally.model_id == model_id
        query = select(Tally.start).where(*where).order_by(Tally.start.desc())
        for start in self._session.scalars(query).all():
            data = self._session.scalars(select(Tally.data).where(*where, Tally.start == start))
            add_packed(tally := empty_tally(self.versions.baselines[model_id or ""]), data.one())
            yield start, tally

    def count_labels(self, most: int) -> int:
        some = select(Label.key).where(Label.monitor == self.monitor.position).limit(most)
        return self._session.scalars(select(func.count()).select_from(some.subquery())).one()

    def served_version(self) -> int:
        return monitors.served_version(self._session, self.monitor, self.versions)

    def windows(
        self, window_s: int, most: int, model_ids: Collection[str]
    ) -> Iterator[tuple[int, Sums]]:
        """The newest that have rows of these models, each by its start; the oldest first."""

        def window_of(start: int) -> int:
            return start - (start - _MONDAY) % window_s

        seconds = next(unit for unit in (DAY, HOUR, MINUTE) if window_s % unit == 0)
        first = _first_minute() if seconds == MINUTE else 0
        theirs = Tally.model_id.in_(model_ids)
        starts = self._session.scalars(
            select(Tally.start).where(_of(self.monitor, seconds), theirs)
        )
        chosen = sorted(start for start in set(map(window_of, starts)) if start >= first)[-most:]
        return self._sums(seconds, chosen[0], window_of, theirs) if chosen else iter(())

    def _sums(
        self,
        seconds: int,
        first: float,
        window_of: Callable[[int], int],
        *where: ColumnElement[bool],
    ) -> Iterator[tuple[int, Sums]]:
        query = select(Tally.start, Tally.model_id, Tally.data).where(*where).order_by(Tally.start)
        rows = self._session.execute(query.where(_of(self.monitor, seconds), Tally.start >= first))
        for start, window in groupby(rows, lambda row: window_of(row.start)):
            sums: Sums = {}
            for _, model_id, data in window:
                if model_id not in sums:
                    sums[model_id] = empty_tally(self.versions.baselines[model_id])
                add_packed(sums[model_id], data)
            yield start, sums


@contextmanager
def reading(database: Database, name: str) -> Iterator[TallyReading]:
    with database.snapshot() as session:
        yield TallyReading(session, name)


def _of(monitor: MonitorRow, seconds: int) -> ColumnElement[bool]:
    return (Tally.monitor == monitor.position) & (Tally.seconds == seconds)


def _first_minute() -> float:
    return time.time() - DAY
