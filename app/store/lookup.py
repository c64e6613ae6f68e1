"""Finding one listed row, or a page of them."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.errors import NotFoundError
from app.store.database import Database
from app.store.tables import AliasMoveRow, AuditRow, Listed, LoggedRow
from ptarl_core.errors import quote

R = TypeVar("R", bound=Listed)
P = TypeVar("P", bound=Listed | AliasMoveRow | AuditRow | LoggedRow)


@dataclass(frozen=True)
class RowPage(Generic[P]):
    rows: list[P]
    cursor: int | None
    """Where the next page starts."""


def find(session: Session, table: type[R], row_id: str, *, lock: bool = False) -> R:
    query = select(table).where(table.id == row_id)
    row = None
    if row_id.isprintable():  # Postgres refuses NUL
        row = session.scalar(
            query.with_for_update().execution_options(populate_existing=True) if lock else query
        )
    if row is None:
        raise not_found(table, row_id)
    return row


def not_found(table: type[Listed], ref: str) -> NotFoundError:
    what = table.__name__.removesuffix("Row").lower()
    return NotFoundError(f"There is no {what} {quote(ref)}. GET /v1/{what}s lists them.")


def matching(table: type[Any], equal: dict[str, str | None]) -> list[ColumnElement[bool]]:
    """The filters of a list, of which the empty ones are not set."""
    return [getattr(table, name) == value for name, value in equal.items() if value]


def page(
    database: Database, table: type[P], limit: int, cursor: int | None, *where: ColumnElement[bool]
) -> RowPage[P]:
    query = select(table).where(*where).order_by(table.position.desc()).limit(limit + 1)
    if cursor is not None:
        query = query.where(table.position <= cursor)
    with database.read() as session:
        rows = list(session.scalars(query))
    return RowPage(rows[:limit], rows[limit].position if len(rows) > limit else None)
