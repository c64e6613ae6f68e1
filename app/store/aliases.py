"""Moves aliases, and keeps the history of their moves."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.errors import ConflictError, NotFoundError
from app.store import audit, lookup, models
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


def earlier(
    database: Database, ref: str, alias: str, if_model_id: str | None
) -> tuple[ModelRow, ModelRow]:
    """Its version now, and the last before that which was neither deleted nor rolled back from."""
    with database.read() as session:
        name, now = _set_on(session, ref, alias, if_model_id)
        moves = select(AliasMoveRow).where(AliasMoveRow.name == name, AliasMoveRow.alias == alias)
        passed: set[str | None] = {None, now.id}
        for row in session.scalars(moves.order_by(AliasMoveRow.position.desc())).all():
            left = select(ModelRow).where(ModelRow.id == row.previous_model_id)
            is_open = not (row.is_rollback or row.previous_model_id in passed)
            if is_open and (model := session.scalar(left)):
                return now, model
            passed.add(row.previous_model_id)
    raise ConflictError(
        f"{name}@{alias} has no earlier version to go back to: it had none, or each was deleted or "
        "rolled back from. Set it on the version that you want."
    )


def move(
    database: Database,
    model_id: str,
    alias: str,
    seen_on: ModelRow | None,
    reason: str | None = None,
    *,
    is_rollback: bool = False,
) -> bool:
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
            _record(session, model.name, alias, previous, model, reason, is_rollback=is_rollback)
    return True


def remove(
    database: Database, ref: str, alias: str, if_model_id: str | None, reason: str | None = None
) -> None:
    with database.write() as session:
        if name := models.resolve(session, ref).name:
            models.lock_name(session, name)
        name, previous = _set_on(session, ref, alias, if_model_id)
        session.execute(delete(Alias).where(Alias.name == name, Alias.alias == alias))
        _record(session, name, alias, previous, None, reason)


def history(
    database: Database, ref: str, alias: str, limit: int, cursor: int | None
) -> lookup.RowPage[AliasMoveRow]:
    where = AliasMoveRow.name == (models.get(database, ref).name or ""), AliasMoveRow.alias == alias
    return lookup.page(database, AliasMoveRow, limit, cursor, *where)


def _holder(session: Session, name: str, alias: str) -> ModelRow | None:
    query = select(ModelRow).join(Alias, Alias.model_id == ModelRow.id)
    return session.scalar(query.where(Alias.name == name, Alias.alias == alias))


def _set_on(
    session: Session, ref: str, alias: str, if_model_id: str | None
) -> tuple[str, ModelRow]:
    name = models.resolve(session, ref).name
    if name is None or (model := _holder(session, name, alias)) is None:
        raise NotFoundError(f"Model {quote(ref)} has no alias {quote(alias)}.")
    _require(model, if_model_id, f"{name}@{alias}")
    return name, model


def _require(holder: ModelRow | None, model_id: str | None, ref: str) -> None:
    if model_id is not None and (holder is None or holder.id != model_id):
        now = f"points to version {holder.version}" if holder else "is not set"
        raise ConflictError(f"{ref} {now}, which is not what `if_model_id` expects. Look again.")


def _record(
    session: Session,
    name: str,
    alias: str,
    old: ModelRow | None,
    new: ModelRow | None,
    reason: str | None,
    *,
    is_rollback: bool = False,
) -> None:
    reason = " ".join("".join(x if x.isprintable() else " " for x in reason or "").split()) or None
    told = {
        "version": new and new.version,
        "previous_version": old and old.version,
        "reason": reason,
    }
    ids = {"model_id": new and new.id, "previous_model_id": old and old.id}
    session.add(AliasMoveRow(name=name, alias=alias, is_rollback=is_rollback, **ids, **told))
    action = "rollback" if is_rollback else "set" if new else "delete"
    audit.record(session, f"alias.{action}", f"{name}@{alias}", **told)
