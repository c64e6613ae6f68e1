"""Monitors, and the versions that each has seen."""

from collections.abc import Callable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.errors import NotFoundError
from app.store import audit, lookup
from app.store.database import Database, upsert
from app.store.tables import (
    Alias,
    AliasMoveRow,
    DatasetRow,
    Document,
    LoggedRow,
    ModelRow,
    MonitoredModel,
    MonitorRow,
    new_id,
)
from ptarl_core.errors import quote
from ptarl_core.monitoring import Baseline

_BATCH_IDS_KEPT = 200


class Versions:
    """By model id, the newest first."""

    def __init__(self, session: Session, monitor: MonitorRow) -> None:
        query = select(MonitoredModel).where(MonitoredModel.monitor == monitor.position)
        rows = session.scalars(query.order_by(MonitoredModel.version.desc())).all()
        self.numbers = {row.model_id: row.version for row in rows}
        self.baselines = {row.model_id: Baseline(**row.baseline) for row in rows}

    def model_id(self, version: int) -> str | None:
        """None if the monitor has not seen it."""
        return next((key for key, number in self.numbers.items() if number == version), None)


def served_version(session: Session, monitor: MonitorRow, versions: Versions) -> int:
    """That of the alias `production`, or else of the oldest alias, or else of the newest row."""
    its_moves = (AliasMoveRow.name == Alias.name) & (AliasMoveRow.alias == Alias.alias)
    age = select(func.min(AliasMoveRow.position)).where(its_moves).scalar_subquery()
    of_aliases = select(ModelRow.version).join(Alias, Alias.model_id == ModelRow.id)
    of_aliases = of_aliases.where(Alias.name == monitor.name)
    if version := session.scalar(of_aliases.order_by(Alias.alias != "production", age).limit(1)):
        return version
    of_rows = select(LoggedRow.model_id).where(LoggedRow.monitor == monitor.position)
    model_id = session.scalar(of_rows.order_by(LoggedRow.position.desc()).limit(1))
    return versions.numbers.get(model_id or "") or max(versions.numbers.values())


def put(
    database: Database,
    name: str,
    change: Callable[[Document, Versions], Document],
    newest: tuple[str, int, Baseline] | None,
) -> MonitorRow:
    """With no version, there must be a monitor already."""
    with database.write() as session:
        if newest:
            row = upsert(session, MonitorRow).values(id=new_id("mon"), name=name, config={})
            session.execute(row.on_conflict_do_nothing())
        monitor = find(session, name, lock=True)
        if newest:
            admit(session, monitor, *newest)
        monitor.config = change(monitor.config, Versions(session, monitor))
        audit.record(session, "monitor.set", name, **monitor.config)
    return monitor


def admit(
    session: Session, monitor: MonitorRow, model_id: str, version: int, baseline: Baseline
) -> Baseline:
    """The version's baseline as it is stored, which it is from now on. `monitor` is locked."""
    if row := session.get(MonitoredModel, (monitor.position, model_id)):
        return Baseline(**row.baseline)
    baseline = baseline.aligned(Versions(session, monitor).baselines.values())
    stored = baseline.model_dump(mode="json")
    session.add(
        MonitoredModel(
            monitor=monitor.position, model_id=model_id, version=version, baseline=stored
        )
    )
    return baseline


def find(session: Session, name: str, *, lock: bool = False) -> MonitorRow:
    query = select(MonitorRow).where(MonitorRow.name == name)
    if (monitor := session.scalar(query.with_for_update() if lock else query)) is None:
        raise NotFoundError(f"There is no monitor on {quote(name)}. GET /v1/monitors lists them.")
    return monitor


def locked(session: Session, monitor_id: str) -> MonitorRow | None:
    """None if it has been deleted."""
    query = select(MonitorRow).where(MonitorRow.id == monitor_id, MonitorRow.name.is_not(None))
    return session.scalar(query.with_for_update())


def locked_for_batch(session: Session, monitor_id: str, batch_id: str) -> MonitorRow | None:
    """None too if that batch has been written or counted as dropped, as it is from now on."""
    if (monitor := locked(session, monitor_id)) is None or batch_id in monitor.batch_ids:
        return None
    monitor.batch_ids = [batch_id, *monitor.batch_ids][:_BATCH_IDS_KEPT]
    return monitor


def get(database: Database, name: str) -> MonitorRow:
    with database.read() as session:
        return find(session, name)


def with_versions(database: Database, name: str) -> tuple[MonitorRow, Versions]:
    with database.read() as session:
        return (monitor := find(session, name)), Versions(session, monitor)


def everything(database: Database) -> list[MonitorRow]:
    """The oldest first, with those that are being deleted."""
    with database.read() as session:
        return list(session.scalars(select(MonitorRow).order_by(MonitorRow.position)))


def page(database: Database, limit: int, cursor: int | None) -> lookup.RowPage[MonitorRow]:
    return lookup.page(database, MonitorRow, limit, cursor, MonitorRow.name.is_not(None))


def count_dropped(database: Database, monitor_id: str, batch_id: str, n_rows: int) -> None:
    """Safe to repeat."""
    with database.write() as session:
        if monitor := locked_for_batch(session, monitor_id, batch_id):
            monitor.n_dropped += n_rows


def derived_datasets(database: Database, name: str) -> list[tuple[DatasetRow, str]]:
    """Those that were made of this name's logged rows, each with the column of their ids."""
    query = select(DatasetRow).where(DatasetRow.origins.is_not(None)).order_by(DatasetRow.position)
    with database.read() as session:
        return [
            (dataset, column)
            for dataset in session.scalars(query)
            for column in {column for monitor, column in dataset.origins or [] if monitor == name}
        ]


def close(database: Database, name: str) -> MonitorRow:
    """From now on nothing reads or adds to it. `retention.purge` deletes it."""
    with database.write() as session:
        monitor = find(session, name, lock=True)
        monitor.name = None
        audit.record(session, "monitor.delete", name)
    return monitor
