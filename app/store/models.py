"""Models, their versions and their aliases."""

import io
import re
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.errors import ConflictError, IncompatibleModelError
from app.store import actors, audit, blobs, idempotency, lookup
from app.store.database import Database, upsert
from app.store.idempotency import Once
from app.store.tables import (
    ACTIVE,
    COMPARE,
    ID_PATTERN,
    Alias,
    Blob,
    Document,
    JobRow,
    ModelName,
    ModelRow,
    new_id,
)
from ptarl_core.errors import quote

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_REF = re.compile(rf"({NAME_PATTERN})(?::([0-9]{{1,9}})|@({NAME_PATTERN}))?")


def add(
    session: Session, blob: blobs.Staged, card: Document, name: str | None, job: JobRow | None
) -> ModelRow:
    blob.seal(session)
    source = ModelRow(
        blob_id=blob.id, n_bytes=blob.size, card=card, dataset_id=job and job.dataset_id
    )
    return add_version(session, source, name, job)


def add_version(
    session: Session, source: ModelRow, name: str | None, job: JobRow | None
) -> ModelRow:
    model = ModelRow(
        id=new_id("mdl"),
        name=name,
        version=None if name is None else _next_version(session, name, source.card),
        job_id=job.id if job else None,
        dataset_id=source.dataset_id,
        blob_id=source.blob_id,
        n_bytes=source.n_bytes,
        card=source.card,
        notes=source.notes,
    )
    session.add(model)
    _audit(session, "model.create", model)
    return model


def create(
    database: Database,
    model_file: bytes,
    card: Document,
    name: str | None,
    once: Once | None = None,
    made_from: ModelRow | None = None,
) -> ModelRow:
    with blobs.staged(database, io.BytesIO(model_file)) as blob, database.write() as session:
        model = add(session, blob, card, name, None)
        if made_from:
            model.dataset_id, model.notes = made_from.dataset_id, made_from.notes
        idempotency.record(session, once, model.id)
    return model


def copy(database: Database, ref: str, name: str, once: Once | None) -> ModelRow:
    with database.write() as session:
        source = locked(session, ref)
        model = add_version(session, source, name, None)
        idempotency.record(session, once, model.id)
    return model


def get(database: Database, ref: str) -> ModelRow:
    with database.read() as session:
        return resolve(session, ref)


def page(
    database: Database, limit: int, cursor: int | None, name: str | None
) -> lookup.RowPage[ModelRow]:
    return lookup.page(
        database, ModelRow, limit, cursor, *([ModelRow.name == name] if name else [])
    )


def existing(database: Database, model_ids: list[str]) -> set[str]:
    with database.read() as session:
        return set(session.scalars(select(ModelRow.id).where(ModelRow.id.in_(model_ids))))


def aliases(database: Database, model_ids: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {model_id: [] for model_id in model_ids}
    query = select(Alias).where(Alias.model_id.in_(model_ids)).order_by(Alias.alias)
    with database.read() as session:
        for alias in session.scalars(query):
            found[alias.model_id].append(alias.alias)
    return found


def remove(database: Database, ref: str) -> None:
    with database.write() as session:
        model = locked(session, ref)
        actors.require_author(model)
        if alias := session.scalar(select(Alias).where(Alias.model_id == model.id).limit(1)):
            raise ConflictError(
                f"{alias.name}@{alias.alias} points to this model. Move or delete the alias first."
            )
        parent = select(JobRow.parent_id).where(JobRow.id == model.job_id).scalar_subquery()
        uses_it = (JobRow.model_id == model.id) | (JobRow.id == parent)
        if job_id := session.scalar(
            select(JobRow.id).where(uses_it, JobRow.status.in_(ACTIVE)).limit(1)
        ):
            raise ConflictError(
                f"Job {job_id} is using this model. Cancel it, or wait for its end."
            )
        # Of two that share a blob and are deleted at once, the second must see the first gone.
        session.execute(
            select(Blob.id).where(Blob.id == model.blob_id).with_for_update(key_share=True)
        )
        session.delete(model)
        _audit(session, "model.delete", model)
        if not session.scalar(
            select(ModelRow.id).where(ModelRow.blob_id == model.blob_id).limit(1)
        ):
            blobs.remove(session, model.blob_id)


def annotate(database: Database, ref: str, change: Callable[[Document], Document]) -> ModelRow:
    with database.write() as session:
        model = locked(session, ref)
        actors.require_author(model)
        model.notes = change(model.notes or {})
        _audit(session, "model.update", model)
    return model


def maker(database: Database, model: ModelRow) -> JobRow | None:
    """The job that trained it, or the model that it is a copy of."""
    twins = select(ModelRow.job_id).where(ModelRow.blob_id == model.blob_id)
    with database.read() as session:
        return session.scalar(
            select(JobRow).where(JobRow.id.in_(twins), JobRow.kind != COMPARE).limit(1)
        )


def locked(session: Session, ref: str) -> ModelRow:
    return lookup.find(session, ModelRow, resolve(session, ref).id, lock=True)


def resolve(session: Session, ref: str) -> ModelRow:
    """By id, `name` (its newest version), `name:version` or `name@alias`."""
    parts = _REF.fullmatch(ref)
    if parts is None or ID_PATTERN.fullmatch(ref):
        return lookup.find(session, ModelRow, ref)
    name, version, alias = parts.groups()
    query = select(ModelRow).where(ModelRow.name == name).order_by(ModelRow.version.desc()).limit(1)
    if version:
        query = query.where(ModelRow.version == int(version))
    if alias:
        query = query.join(Alias, Alias.model_id == ModelRow.id).where(Alias.alias == alias)
    if model := session.scalar(query):
        return model
    raise lookup.not_found(ModelRow, ref)


def lock_name(session: Session, name: str) -> ModelName:
    """Makes its row if need be, since only a row can be locked."""
    row = upsert(session, ModelName).values(name=name, last_version=0)
    locking = row.on_conflict_do_update(
        index_elements=["project", "name"], set_={"last_version": ModelName.last_version}
    )
    return session.scalars(
        locking.returning(ModelName).execution_options(populate_existing=True)
    ).one()


def check_name(session: Session, name: str, target: str, task: str) -> None:
    """A name answers one question. One that has come to mix several may go on with any of them."""
    query = select(ModelRow.card["target"], ModelRow.card["task"]).where(ModelRow.name == name)
    known = [tuple(row) for row in session.execute(query.order_by(ModelRow.version))]
    if known and (target, task) not in known:
        raise IncompatibleModelError(
            f"The name {quote(name)} predicts {quote(known[-1][0])} ({known[-1][1]}), and this "
            f"model {quote(target)} ({task}). Its callers would get answers to another question. "
            "Choose another name, or delete that one's versions first."
        )


def _audit(session: Session, action: str, model: ModelRow) -> None:
    audit.record(session, action, model.id, name=model.name, version=model.version)


def _next_version(session: Session, name: str, card: Document) -> int:
    counter = lock_name(session, name)
    check_name(session, name, card["target"], card["task"])
    counter.last_version += 1
    return counter.last_version
