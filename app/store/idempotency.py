"""Makes a repeated POST give what the first one made."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy.orm import Session

from app.errors import ConflictError, KeyReusedError, NotFoundError
from app.store import actors, lookup
from app.store.database import Database, Now, upsert
from app.store.tables import IdempotencyKey, Listed

R = TypeVar("R", bound=Listed)

_KEPT_S = 24 * 3600


@dataclass(frozen=True)
class Once:
    digest: str
    fingerprint: str

    @classmethod
    def of(cls, key: str | None, action: str, *request: Any) -> "Once | None":
        if (project := actors.project()) != actors.DEFAULT_PROJECT:
            action = f"{project}/{action}"
        return None if key is None else cls(_digest(action, key), _digest(*request))


class _RepeatedError(Exception):
    pass


def record(session: Session, once: Once | None, resource_id: str) -> None:
    """Call this in the transaction that makes the resource: both happen, or neither."""
    if once is None:
        return
    row = upsert(session, IdempotencyKey).values(
        **vars(once), resource_id=resource_id, expires_at=Now() + _KEPT_S
    )
    if session.scalar(row.on_conflict_do_nothing().returning(IdempotencyKey.digest)) is None:
        raise _RepeatedError


def make_once(database: Database, once: Once | None, table: type[R], make: Callable[[], R]) -> R:
    """`make` calls `record`."""
    if once is None:
        return make()
    while (earlier := _earlier(database, once, table)) is None:
        try:
            return make()
        except _RepeatedError:
            continue  # its twin came at the same time, and won
    return earlier


def sweep_expired(database: Database) -> None:
    database.sweep(IdempotencyKey, IdempotencyKey.expires_at < Now())


def _earlier(database: Database, once: Once, table: type[R]) -> R | None:
    with database.read() as session:
        if (seen := session.get(IdempotencyKey, once.digest)) is None:
            return None
        if seen.fingerprint != once.fingerprint:
            raise KeyReusedError(
                "This Idempotency-Key came before with another request. Use a new key for each."
            )
        try:
            return lookup.find(session, table, seen.resource_id)
        except NotFoundError:
            raise ConflictError(
                f"This Idempotency-Key made {seen.resource_id}, which has since been deleted. Use "
                "a new key."
            ) from None


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
