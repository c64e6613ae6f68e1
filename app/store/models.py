"""Models, their versions and their aliases."""

import io
import re
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.errors import ConflictError
from app.store import blobs, idempotency, lookup
from app.store.database import Database, upsert
from app.store.idempotency import Once
from app.store.tables import (
    ACTIVE,
    COMPARE,
    ID_PATTERN,
    Alias,
    Blob,
    Document,
    Job,
    Model,
    ModelName,
    new_id,
)

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_REF = re.compile(rf"({NAME_PATTERN})(?::([0-9]{{1,9}})|@({NAME_PATTERN}))?")


def add(
    session: Session, blob: blobs.Staged, card: Document, name: str | None, job: Job | None
) -> Model:
    blob.seal(session)
    source = Model(blob_id=blob.id, n_bytes=blob.size, card=card, dataset_id=job and job.dataset_id)
    return add_version(session, source, name, job)


def add_version(session: Session, source: Model, name: str | None, job: Job | None) -> Model:
    model = Model(
        id=new_id("mdl"),
        name=name,
        version=None if name is None else _next_version(session, name),
        job_id=job.id if job else None,
        dataset_id=source.dataset_id,
        blob_id=source.blob_id,
        n_bytes=source.n_bytes,
        card=source.card,
        notes=source.notes,
    )
    session.add(model)
    return model


def create(
    database: Database,
    model_file: bytes,
    card: Document,
    name: str | None,
    once: Once | None = None,
) -> Model:
    with blobs.staged(database, io.BytesIO(model_file)) as blob, database.write() as session:
        model = add(session, blob, card, name, None)
        idempotency.record(session, once, model.id)
    return model


def copy(database: Database, ref: str, name: str, once: Once | None) -> Model:
    with database.write() as session:
        source = locked(session, ref)
        model = add_version(session, source, name, None)
        idempotency.record(session, once, model.id)
    return model


def get(database: Database, ref: str) -> Model:
    with database.read() as session:
        return resolve(session, ref)


def page(
    database: Database, limit: int, cursor: int | None, name: str | None
) -> lookup.Page[Model]:
    return lookup.page(database, Model, limit, cursor, *([Model.name == name] if name else []))


def existing(database: Database, model_ids: list[str]) -> set[str]:
    with database.read() as session:
        return set(session.scalars(select(Model.id).where(Model.id.in_(model_ids))))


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
        if alias := session.scalar(select(Alias).where(Alias.model_id == model.id).limit(1)):
            raise ConflictError(
                f"{alias.name}@{alias.alias} points to this model. Move or delete the alias first."
            )
        parent = select(Job.parent_id).where(Job.id == model.job_id).scalar_subquery()
        uses_it = (Job.model_id == model.id) | (Job.id == parent)
        if job_id := session.scalar(select(Job.id).where(uses_it, Job.status.in_(ACTIVE)).limit(1)):
            raise ConflictError(
                f"Job {job_id} is using this model. Cancel it, or wait for its end."
            )
        # Of two that share a blob and are deleted at once, the second must see the first gone.
        session.execute(
            select(Blob.id).where(Blob.id == model.blob_id).with_for_update(key_share=True)
        )
        session.delete(model)
        if not session.scalar(select(Model.id).where(Model.blob_id == model.blob_id).limit(1)):
            blobs.remove(session, model.blob_id)


def annotate(database: Database, ref: str, change: Callable[[Document], Document]) -> Model:
    with database.write() as session:
        model = locked(session, ref)
        model.notes = change(model.notes or {})
    return model


def maker(database: Database, model: Model) -> Job | None:
    """The job that trained it, or the model that it is a copy of."""
    twins = select(Model.job_id).where(Model.blob_id == model.blob_id)
    with database.read() as session:
        return session.scalar(select(Job).where(Job.id.in_(twins), Job.kind != COMPARE).limit(1))


def locked(session: Session, ref: str) -> Model:
    return lookup.find(session, Model, resolve(session, ref).id, lock=True)


def resolve(session: Session, ref: str) -> Model:
    """By id, `name` (its newest version), `name:version` or `name@alias`."""
    parts = _REF.fullmatch(ref)
    if parts is None or ID_PATTERN.fullmatch(ref):
        return lookup.find(session, Model, ref)
    name, version, alias = parts.groups()
    query = select(Model).where(Model.name == name).order_by(Model.version.desc()).limit(1)
    if version:
        query = query.where(Model.version == int(version))
    if alias:
        query = query.join(Alias, Alias.model_id == Model.id).where(Alias.alias == alias)
    if model := session.scalar(query):
        return model
    raise lookup.not_found(Model, ref)


def _next_version(session: Session, name: str) -> int:
    row = upsert(session, ModelName).values(name=name, last_version=1)
    raised = row.on_conflict_do_update(
        index_elements=["name"], set_={"last_version": ModelName.last_version + 1}
    )
    return session.scalars(raised.returning(ModelName.last_version)).one()
