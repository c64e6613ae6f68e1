"""Runs of pipelines. A process claims a step, changes its own copy of the row, and saves that."""

from sqlalchemy import ColumnElement, Text, cast, select, update
from sqlalchemy.orm import Session, aliased

from app.errors import ConflictError, NotFoundError
from app.store import actors, audit, lookup, models, pipelines
from app.store.database import Database, Now
from app.store.pipeline_tables import RunRow
from app.store.tables import ACTIVE, Alias, AliasMoveRow, DatasetRow, JobRow, ModelRow
from ptarl_core.errors import quote

_COMPARED = RunRow.comparison.is_not(None)


def get(database: Database, name: str, run_id: str) -> RunRow:
    with database.read() as session:
        return _find(session, name, run_id)


def page(
    database: Database, pipeline_id: str, limit: int, cursor: int | None
) -> lookup.RowPage[RunRow]:
    return lookup.page(database, RunRow, limit, cursor, RunRow.pipeline_id == pipeline_id)


def ready(database: Database) -> list[RunRow]:
    """Those whose next step waits for no job and is in no process's hands, the oldest first."""
    job = select(JobRow).where(JobRow.id == RunRow.job_id, JobRow.status.in_(ACTIVE))
    query = select(RunRow).where(RunRow.step.is_not(None), _is_free(), ~job.exists())
    with database.read() as session:
        return list(session.scalars(query.order_by(RunRow.position)))


def claim(database: Database, run: RunRow, lease_s: float) -> RunRow | None:
    """None if another process has the step, or has taken it since `run` was read."""
    taking = update(RunRow).where(*_unchanged(run), _is_free()).returning(RunRow)
    with database.write() as session:
        return session.scalar(
            taking.values(lease_ends_at=Now() + lease_s, n_tries=RunRow.n_tries + 1)
        )


def renew(database: Database, run: RunRow, lease_s: float) -> None:
    held = update(RunRow).where(*_unchanged(run), RunRow.lease_ends_at.is_not(None))
    with database.write() as session:
        session.execute(held.values(lease_ends_at=Now() + lease_s))


def save(database: Database, run: RunRow) -> None:
    """Does nothing if another process has saved this step. Both made the same things."""
    with database.write() as session:
        if not session.scalar(select(RunRow).where(*_unchanged(run)).with_for_update()):
            return
        run.revision, run.lease_ends_at, run.n_tries = run.revision + 1, None, 0
        session.merge(run)
        if run.comparison:
            waiting = select(RunRow).filter_by(pipeline_id=run.pipeline_id, outcome="waiting")
            for older in session.scalars(
                waiting.where(RunRow.position < run.position).with_for_update()
            ):
                _keep(older, f"Run {run.id} has since judged newer rows, and took its place.")


def has_unsaved_step(database: Database) -> bool:
    begun = select(RunRow.id).where(RunRow.step.is_not(None), RunRow.lease_ends_at.is_not(None))
    with database.read() as session:
        return session.scalar(begun.limit(1)) is not None


def approve(database: Database, name: str, run_id: str, lease_s: float) -> RunRow:
    """The run, with its next step claimed."""
    with database.write() as session:
        pipelines.locked_idle(session, name)
        run = _waiting(session, name, run_id, "pipeline.approve")
        ref = f"{name}@{run.config['alias']}"
        if (holder := models.resolve(session, ref)).id != run.champion_id:
            raise ConflictError(
                f"{ref} has moved to version {holder.version}, which this challenger was not "
                "compared with. Reject it, and start a new run."
            )
        run.status, run.step, run.approved_by = "running", "promote", actors.current().name
        run.outcome = run.finished_at = run.error = None
        run.sentences = [*run.sentences, f"The key {quote(run.approved_by)} approved it."]
        run.revision, run.n_tries, run.lease_ends_at = run.revision + 1, 1, Now() + lease_s
        session.flush()
        session.refresh(run)
    return run


def reject(database: Database, name: str, run_id: str) -> RunRow:
    with database.write() as session:
        run = _waiting(session, name, run_id, "pipeline.reject")
        _keep(run, f"The key {quote(actors.current().name)} rejected it, so the champion stays.")
    return run


def earlier_rows(database: Database, run: RunRow) -> str | None:
    """The dataset to add new rows to. A champion from outside the pipeline starts it afresh."""
    others = select(RunRow.dataset_id).where(*_others(run), _COMPARED)
    with database.read() as session:
        champion = lookup.find(session, ModelRow, run.champion_id or "")
        is_known = (RunRow.champion_id == champion.id) | (RunRow.version == champion.version)
        found = [champion.dataset_id]
        if session.scalar(others.where(is_known).limit(1)):
            found[:0] = session.scalars(others.order_by(RunRow.position.desc()).limit(1))
        stored = set(session.scalars(select(DatasetRow.id).where(DatasetRow.id.in_(found))))
    return next((dataset_id for dataset_id in found if dataset_id in stored), None)


def is_champion(database: Database, run: RunRow) -> bool:
    held = select(Alias).filter_by(alias=run.config["alias"], model_id=run.champion_id)
    with database.read() as session:
        return session.scalar(held) is not None


def version_made(database: Database, run: RunRow) -> ModelRow | None:
    """What its challenger became."""
    blob = select(ModelRow.blob_id).filter_by(id=run.challenger_id).scalar_subquery()
    ours = select(ModelRow).filter_by(name=run.pipeline, blob_id=blob, actor=actors.current().name)
    with database.read() as session:
        return session.scalar(ours.limit(1))


def has_held(database: Database, alias: str, model_id: str) -> bool:
    moves = select(AliasMoveRow.position).filter_by(alias=alias, model_id=model_id)
    with database.read() as session:
        return session.scalar(moves.limit(1)) is not None


def outdated(database: Database, run: RunRow, n_kept: int) -> list[RunRow]:
    """Those with something left to prune, but for the newest and the newest that compared."""
    newest = select(RunRow.id).filter_by(pipeline_id=run.pipeline_id)
    newest = newest.order_by(RunRow.position.desc()).limit(n_kept)
    old = select(RunRow).where(*_others(run), cast(RunRow.made, Text) != "[]")
    with database.read() as session:
        kept = [*session.scalars(newest), *session.scalars(newest.where(_COMPARED))]
        return list(session.scalars(old.where(RunRow.id.not_in(kept))))


def needed(database: Database, run: RunRow) -> set[str | None]:
    """What it made that a version, a person's note or someone else's work depends on."""
    twin, found = aliased(ModelRow), set[str | None]()
    is_version = select(twin).where(twin.blob_id == ModelRow.blob_id, twin.name.is_not(None))
    foreign = select(JobRow).where(JobRow.id.not_in(run.made))
    is_used = foreign.where(JobRow.model_id == ModelRow.id).exists()
    challenger = select(ModelRow.id).where(
        ModelRow.id == run.challenger_id,
        is_version.exists() | is_used | ModelRow.notes.is_not(None),
    )
    with database.read() as session:
        if session.scalar(challenger):
            found = {run.challenger_id, run.jobs["train"], run.dataset_id}  # the job has settings
        for table in (JobRow, ModelRow):
            users = select(table.dataset_id).where(table.dataset_id.in_(run.made))
            found.update(session.scalars(users.where(table.id.not_in(run.made))))
    return found


def set_made(database: Database, run: RunRow, made: list[str]) -> None:
    with database.write() as session:
        session.execute(update(RunRow).where(RunRow.id == run.id).values(made=made))


def _find(session: Session, name: str, run_id: str, *, lock: bool = False) -> RunRow:
    pipeline = pipelines.find(session, name)
    query = select(RunRow).filter_by(id=run_id, pipeline_id=pipeline.id)
    if run_id.isprintable() and (run := session.scalar(query.with_for_update() if lock else query)):
        return run
    raise NotFoundError(f"There is no run {quote(run_id)}. GET /v1/pipelines/{name}/runs has all.")


def _waiting(session: Session, name: str, run_id: str, action: str) -> RunRow:
    run = _find(session, name, run_id, lock=True)
    if run.outcome != "waiting" or run.status == "running":
        state = "is still running" if run.status == "running" else "has ended"
        raise ConflictError(f"The run {state}, and waits for no approval. See its `summary`.")
    audit.record(session, action, name, run_id=run.id)
    return run


def _keep(run: RunRow, why: str) -> None:
    run.outcome, run.sentences = "kept", [*run.sentences, why]
    run.revision, run.step, run.lease_ends_at = run.revision + 1, None, None


def _is_free() -> ColumnElement[bool]:
    return RunRow.lease_ends_at.is_(None) | (RunRow.lease_ends_at < Now())


def _unchanged(run: RunRow) -> tuple[ColumnElement[bool], ...]:
    return RunRow.id == run.id, RunRow.revision == run.revision


def _others(run: RunRow) -> tuple[ColumnElement[bool], ...]:
    return RunRow.pipeline_id == run.pipeline_id, RunRow.id != run.id
