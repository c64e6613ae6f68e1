"""Brings the tallies that an earlier release made up to date, from the rows that they count."""

import json
from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from app.errors import NotFoundError
from app.store import blobs, logged_rows, models, monitors, tallies
from app.store.database import DELETE_S, Database, allow_slow
from app.store.monitors import Versions
from app.store.tables import LoggedRow, MonitoredModel, MonitorRow, Tally
from ptarl_core.model import Model, Predictor
from ptarl_core.monitoring import TALLY_VERSION, Baseline, read_facts, table_of_cells, with_segments


def renew_all(database: Database) -> Iterator[None]:
    """A transaction at each step. If it is stopped, the version that it was at starts again."""
    for monitor in monitors.everything(database):
        with database.read() as session:
            baselines = Versions(session, monitor).baselines
        for model_id, baseline in baselines.items():
            if baseline.tally_version < TALLY_VERSION:
                yield from _renew(database, monitor, model_id, baseline)


def _renew(database: Database, monitor: MonitorRow, model_id: str, old: Baseline) -> Iterator[None]:
    def store(baseline: Baseline) -> None:
        with database.write() as session:
            if monitors.locked(session, monitor.id):
                row = session.get_one(MonitoredModel, (monitor.position, model_id))
                row.baseline = baseline.model_dump(mode="json")

    new, predictor = old, None
    with suppress(NotFoundError):  # a model may be deleted before its rows are
        model = Model.from_bytes(blobs.read_blob(database, models.get(database, model_id).blob_id))
        kept = {name: getattr(old, name) for name in ("centre", "scale", "tally_version")}
        new, predictor = Baseline.of(model).model_copy(update=kept), model.predictor
    store(new)
    query = select(Tally.start).order_by(Tally.start.desc())
    query = query.filter_by(monitor=monitor.position, model_id=model_id, seconds=tallies.DAY)
    with database.read() as session:
        days = session.scalars(query).all()
    for day in days:
        with database.write() as session:
            if locked := monitors.locked(session, monitor.id):
                if predictor and predictor.spec.segments is not None:
                    _find_segments(
                        session, logged_rows.of_day(locked, model_id, day), new, predictor
                    )
                logged_rows.recount(session, locked, {(model_id, day)})
        yield
    store(new.model_copy(update={"tally_version": TALLY_VERSION}))


def _find_segments(
    session: Session, which: ColumnElement[bool], baseline: Baseline, predictor: Predictor
) -> None:
    allow_slow(session, DELETE_S)
    query = select(LoggedRow.position, LoggedRow.cells, LoggedRow.facts).where(which)
    size = logged_rows.rows_in_a_batch(predictor)
    for rows in session.execute(query, execution_options={"yield_per": size}).partitions():
        table = table_of_cells(baseline, [json.loads(row.cells)[1:] for row in rows])
        facts = with_segments(predictor, table, read_facts(baseline, (row.facts for row in rows)))
        changes = [
            {"position": row.position, "facts": fact.tobytes()}
            for row, fact in zip(rows, facts, strict=True)
            if fact.tobytes() != row.facts
        ]
        if changes:
            session.execute(update(LoggedRow), changes)
