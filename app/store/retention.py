"""Deletes what a monitor may no longer keep, a transaction's worth at a call."""

from sqlalchemy import delete, select

from app.store import logged_rows, monitors, tallies
from app.store.database import DELETE_S, Database, allow_slow
from app.store.logged_rows import AT_ONCE
from app.store.tables import Erasure, Label, LoggedRow, MonitorRow


def expire(database: Database, monitor: MonitorRow, before: float) -> bool:
    """Whether there is a backlog. A label stays for as long as a row needs it."""
    # An erasure is needed until any row that it would keep out has expired.
    is_spent = Erasure.erased_at < before - tallies.DAY
    database.sweep(Erasure, (Erasure.monitor == monitor.position) & is_spent)
    of_monitor = LoggedRow.monitor == monitor.position
    oldest = (
        select(LoggedRow.position, LoggedRow.logged_at)
        .where(of_monitor)
        .order_by(LoggedRow.position)
    )
    has_row = select(LoggedRow.position).where(of_monitor, LoggedRow.key == Label.key).exists()
    is_idle = (Label.monitor == monitor.position) & (Label.labelled_at < before) & ~has_row
    with database.read() as session:
        # Several processes write, so the order of the rows is only nearly that of their times.
        first = session.execute(oldest.limit(1)).first()
        has_old_rows = first is not None and first.logged_at < before
        last = session.execute(oldest.limit(AT_ONCE)).all()[-1].position if has_old_rows else None
        keys = session.scalars(select(Label.key).where(is_idle).limit(AT_ONCE)).all()
    if last is None and not keys:
        return False
    with database.write() as session:
        if (locked := monitors.locked(session, monitor.id)) is None:
            return False
        is_old = (LoggedRow.position <= (last or 0)) & (LoggedRow.logged_at < before)
        n_rows = logged_rows.forget(session, locked, is_old)
        session.connection().execute(delete(Label).where(is_idle, Label.key.in_(keys)))
    return max(n_rows, len(keys)) > AT_ONCE / 2


def purge(database: Database, monitor: MonitorRow) -> bool:
    """Of a closed monitor. Whether there is more."""
    with database.write() as session:
        if not session.scalar(
            select(MonitorRow.id).where(MonitorRow.id == monitor.id).with_for_update()
        ):
            return False  # and its position may be another's by now
        for table, key in ((LoggedRow, LoggedRow.position), (Label, Label.key)):
            of_monitor = table.monitor == monitor.position
            some = select(key).where(of_monitor).limit(4 * AT_ONCE)
            if (
                session.connection()
                .execute(delete(table).where(of_monitor, key.in_(some)))
                .rowcount
            ):
                return True
        allow_slow(session, DELETE_S)
        session.execute(delete(MonitorRow).where(MonitorRow.id == monitor.id))
    return False
