"""Monitors, and the versions that each has seen."""

from collections.abc import Callable

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.errors import NotFoundError
from app.store import lookup
from app.store.database import Database, upsert
from app.store.tables import Document, MonitoredModel, MonitorRow, new_id
from ptarl_core.errors import quote
from ptarl_core.monitoring import Baseline


class Versions:
    """By model id, the newest first."""

    def __init__(self, session: Session, monitor: MonitorRow) -> None:
        query = select(MonitoredModel).where(MonitoredModel.monitor == monitor.position)
        rows = session.scalars(query.order_by(MonitoredModel.version.desc())).all()
        self.numbers = {row.model_id: row.version for row in rows}
        self.baselines = {row.model_id: Baseline(**row.baseline) for row in rows}


def put(
    database: Database,
    name: str,
    change: Callable[[Document], Document],
    newest: tuple[str, int, Baseline],
) -> MonitorRow:
    with database.write() as session:
        row = upsert(session, MonitorRow).values(id=new_id("mon"), name=name, config={})
        session.execute(row.on_conflict_do_nothing(index_elements=["name"]))
        monitor = find(session, name, lock=True)
        monitor.config = change(monitor.config)
        admit(session, monitor, *newest)
    return monitor


def admit(
    session: Session, monitor: MonitorRow, model_id: str, version: int, own: Baseline
) -> Baseline:
    """The version's baseline as it is stored, which it is from now on. `monitor` is locked."""
    if row := session.get(MonitoredModel, (monitor.position, model_id)):
        return Baseline(**row.baseline)
    own = own.aligned(Versions(session, monitor).baselines.values())
    stored = own.model_dump(mode="json")
    session.add(
        MonitoredModel(
            monitor=monitor.position, model_id=model_id, version=version, baseline=stored
        )
    )
    return own


def find(session: Session, name: str, *, lock: bool = False) -> MonitorRow:
    query = select(MonitorRow).where(MonitorRow.name == name)
    if (monitor := session.scalar(query.with_for_update() if lock else query)) is None:
        raise NotFoundError(f"There is no monitor on {quote(name)}. GET /v1/monitors lists them.")
    return monitor


def locked(session: Session, monitor_id: str) -> MonitorRow | None:
    """None if it has been deleted."""
    query = select(MonitorRow).where(MonitorRow.id == monitor_id, MonitorRow.name.is_not(None))
    return session.scalar(query.with_for_update())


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


def count_dropped(database: Database, monitor_id: str, n_rows: int) -> None:
    with database.write() as session:
        own = update(MonitorRow).where(MonitorRow.id == monitor_id)
        session.execute(own.values(n_dropped=MonitorRow.n_dropped + n_rows))


def close(database: Database, name: str) -> MonitorRow:
    """From now on nothing reads or adds to it. `retention.purge` deletes it."""
    with database.write() as session:
        monitor = find(session, name, lock=True)
        monitor.name = None
    return monitor
