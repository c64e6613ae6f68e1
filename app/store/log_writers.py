"""The API processes that buffer monitors' rows. One that vanishes leaves a gap in the log."""

import os
import secrets
import socket

from sqlalchemy import delete, select

from app.store.database import Database, Now, upsert
from app.store.tables import LogWriter

_LEASE_S = 10


def new_id() -> str:
    return f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(8)}"


def renew(database: Database, writer_id: str, written_to: float) -> None:
    values = {"written_to": written_to, "expires_at": Now() + _LEASE_S}
    with database.write() as session:
        row = upsert(session, LogWriter).values(id=writer_id, **values)
        session.execute(row.on_conflict_do_update(index_elements=["id"], set_=values))


def leave(database: Database, writer_id: str) -> None:
    with database.write() as session:
        session.execute(delete(LogWriter).where(LogWriter.id == writer_id))


def expire_ended(database: Database) -> None:
    """For a process's start: those of this host that have ended need not wait out their lease.

    One that only seems to have, in another container, renews it.
    """
    with database.write() as session:
        for writer in session.scalars(select(LogWriter).where(LogWriter.expires_at > Now())):
            host, pid, _ = writer.id.rsplit(" ", 2)
            if host == socket.gethostname() and not _is_another_process(int(pid)):
                writer.expires_at = Now()


def gaps(database: Database, since: float) -> list[tuple[float, float]]:
    query = select(LogWriter).where(LogWriter.expires_at.between(since, Now()))
    with database.read() as session:
        writers = session.scalars(query.order_by(LogWriter.written_to))
        return [(max(writer.written_to, since), writer.expires_at) for writer in writers]


def sweep(database: Database, before: float) -> None:
    database.sweep(LogWriter, LogWriter.expires_at < before)


def _is_another_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return pid != os.getpid()
