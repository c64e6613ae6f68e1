"""Who changed what, and when."""

from typing import Any

from sqlalchemy.orm import Session

from app.store import lookup
from app.store.database import Database
from app.store.tables import AuditRow


def record(session: Session, action: str, target: str, /, **detail: Any) -> None:
    """Call this in the transaction of the change. It is never erased, so give it no row's data."""
    given = {name: value for name, value in detail.items() if value is not None}
    session.add(AuditRow(action=action, target=target, detail=given))


def page(
    database: Database, limit: int, cursor: int | None, **equal: str | None
) -> lookup.RowPage[AuditRow]:
    return lookup.page(database, AuditRow, limit, cursor, *lookup.matching(AuditRow, equal))
