"""Moves aliases, and keeps the history of their moves."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.store import lookup, models
from app.store.database import Database
from app.store.tables import Alias, AliasMoveRow, ModelRow
from ptarl_core.errors import quote


def holder(
    database: Database, model: ModelRow, alias: str, if_model_id: str | None
) -> ModelRow | None:
    """The version from which `model` would take the alias."""
    if model.name is None:
        raise ConflictError("Only a named model can have an alias. Give it one at .../versions.")
    with database.read() as session:
        previous = _holder(session, model.name, alias)
    if previous is None or previous.id != model.id:  # a request may be repeated
        _require(previous, if_model_id, f"{model.name}@{alias}")
    return previous


def move(database: Database, model_id: str, alias: str, seen_on: ModelRow | None) -> bool:
    """False if the alias is no longer on the version that it was `seen_on`."""
    with database.write() as session:
        model = models.locked(session, model_id)
        assert model.name
        models.lock_name(session, model.name)  # since the alias may not be there yet
        previous = _holder(session, model.name, alias)
        if (previous and previous.id) != (seen_on and seen_on.id):
            return False
        if previous is not model:
            session.merge(Alias(name=model.name, alias=alias, model_id=model.id))
            _record(session, model.name, alias, previous, model)
    return True


def remove(database: Database, ref: str, alias: str, if_model_id: str | None) -> None:
    with database.write() as session:
        name = models.resolve(session, ref).name
        if name:
            models.lock_name(session, name)
        if name is None or (previous := _holder(session, name, alias)) is None:
            raise NotFoundError(f"Model {quote(ref)} has no alias {quote(alias)}.")
        _require(previous, if_model_id, f"{name}@{alias}")
        session.execute(delete(Alias).where(Alias.name == name, Alias.alias == alias))
        _record(session, name, alias, previous, None)


def history(
    database: Database, ref: str, alias: str, limit: int, cursor: int | None
) -> lookup.RowPage[AliasMoveRow]:
    where = AliasMoveRow.name == (models.get(database, ref).name or ""), AliasMoveRow.alias == alias
    return lookup.page(database, AliasMoveRow, limit, cursor, *where)


def _holder(session: Session, name: str, alias: str) -> ModelRow | None:
    query = select(ModelRow).join(Alias, Alias.model_id == ModelRow.id)
    return session.scalar(query.where(Alias.name == name, Alias.alias == alias))


def _require(holder: ModelRow | None, model_id: str | None, ref: str) -> None:
    if model_id is not None and (holder is None or holder.id != model_id):
        now = f"points to version {holder.version}" if holder else "is not set"
        raise ConflictError(f"{ref} {now}, which is not what `if_model_id` expects. Look again.")


def _record(
    session: Session, name: str, alias: str, old: ModelRow | None, new: ModelRow | None
) -> None:
    session.add(
        AliasMoveRow(
            name=name,
            alias=alias,
            model_id=new and new.id,
            version=new and new.version,
            previous_model_id=old and old.id,
            previous_version=old and old.version,
        )
    )
