"""API keys. Only their hashes are stored; being random and long, they need no slow hash."""

import hashlib
import secrets

from sqlalchemy import select

from app.errors import NotFoundError
from app.store import actors, audit, lookup
from app.store.actors import DEFAULT_PROJECT, Actor, Scope
from app.store.database import Database
from app.store.tables import ApiKey, new_id, utc_now
from ptarl_core.errors import quote

_OPERATOR = "ptarl keys"  # whoever can reach the database itself


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(
    database: Database, name: str, scope: Scope, project: str = DEFAULT_PROJECT
) -> tuple[ApiKey, str]:
    secret = f"ptarl_{secrets.token_urlsafe(32)}"
    with actors.acting(Actor(_OPERATOR, project)), database.write() as session:
        session.add(key := ApiKey(id=new_id("key"), name=name, scope=scope, sha256=digest(secret)))
        audit.record(session, "key.create", key.id, name=name, scope=scope)
    return key, secret


def everything(database: Database) -> list[ApiKey]:
    with database.read() as session:
        return list(session.scalars(select(ApiKey).order_by(ApiKey.position)))


def revoke(database: Database, key_id: str) -> None:
    with database.write() as session:
        try:
            key = lookup.find(session, ApiKey, key_id, lock=True)
        except NotFoundError:
            raise NotFoundError(
                f"No key has the id {quote(key_id)}. See `ptarl keys list`."
            ) from None
        if key.revoked_at is None:
            key.revoked_at = utc_now()
            with actors.acting(Actor(_OPERATOR, key.project)):
                audit.record(session, "key.revoke", key.id, name=key.name)
