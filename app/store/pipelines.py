"""Pipelines, and the start of their runs. At most one run of a pipeline is running."""

from collections.abc import Callable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.errors import ConflictError
from app.store import audit, idempotency, lookup, monitors
from app.store.database import Database, Now, upsert
from app.store.idempotency import Once
from app.store.pipeline_tables import PipelineRow, RunRow
from app.store.tables import Document, Label, new_id

TickAfter = Callable[[Document, float], float | None]
"""Of a pipeline's config and the time."""

_NEW_EVIDENCE = 0.2  # of a monitor's labels


def put(database: Database, name: str, config: Document, tick_after: TickAfter) -> PipelineRow:
    with database.write() as session:
        row = upsert(session, PipelineRow).values(id=new_id("pipe"), name=name, config={})
        session.execute(row.on_conflict_do_nothing(index_elements=["project", "name"]))
        pipeline = find(session, name, lock=True)
        if pipeline.config.get("schedule") != config.get("schedule"):  # else a tick may be overdue
            pipeline.next_run_at = tick_after(config, _now(session))
        pipeline.config = config
        audit.record(session, "pipeline.set", name)
    return pipeline


def find(session: Session, name: str, *, lock: bool = False) -> PipelineRow:
    query = select(PipelineRow).where(PipelineRow.name == name)
    if (pipeline := session.scalar(query.with_for_update() if lock else query)) is None:
        raise lookup.not_found(PipelineRow, name)
    return pipeline


def get(database: Database, name: str) -> PipelineRow:
    with database.read() as session:
        return find(session, name)


def page(database: Database, limit: int, cursor: int | None) -> lookup.RowPage[PipelineRow]:
    return lookup.page(database, PipelineRow, limit, cursor)


def remove(database: Database, name: str) -> None:
    with database.write() as session:
        session.delete(locked_idle(session, name))
        audit.record(session, "pipeline.delete", name)


def idle(database: Database, *, only_due: bool) -> list[PipelineRow]:
    running = select(RunRow.pipeline_id).where(RunRow.status == "running")
    query = select(PipelineRow).where(PipelineRow.id.not_in(running))
    due = query.where(PipelineRow.next_run_at <= Now())
    with database.read() as session:
        return list(session.scalars(due if only_due else query))


def locked_idle(session: Session, name: str) -> PipelineRow:
    pipeline = find(session, name, lock=True)
    if run := session.scalar(select(RunRow).filter_by(pipeline_id=pipeline.id, status="running")):
        remedy = f", or cancel its job {run.job_id}" if run.job_id else ""
        raise ConflictError(f"Run {run.id} of this pipeline is under way. Wait for it{remedy}.")
    return pipeline


def start(database: Database, name: str, once: Once | None) -> RunRow:
    run_id = new_id("run")
    with database.write() as session:
        idempotency.record(session, once, run_id)
        return _add_run(session, locked_idle(session, name), "request", run_id)


def start_if_due(database: Database, name: str, tick_after: TickAfter) -> None:
    """One run stands for every tick that has passed."""
    with database.write() as session:
        pipeline, now = locked_idle(session, name), _now(session)
        if pipeline.next_run_at is not None and pipeline.next_run_at <= now:
            pipeline.next_run_at = tick_after(pipeline.config, now)
            _add_run(session, pipeline, "schedule", new_id("run"))


def start_if_news(database: Database, name: str, champion_id: str) -> None:
    """For a champion that is `worse`. A run has answered that, until enough labels are new."""
    last = select(RunRow).filter_by(trigger="worse").order_by(RunRow.position.desc()).limit(1)
    with database.read() as session:  # counting may take long, so it holds no lock
        last = last.filter_by(pipeline_id=find(session, name).id)
        if (seen := session.scalar(last)) and seen.champion_id in (champion_id, None):
            is_new = Label.labelled_at > seen.created_at.timestamp()
            counts = select(func.count().filter(is_new), func.count())
            monitor = monitors.find(session, name).position
            n_new, n_labels = session.execute(counts.where(Label.monitor == monitor)).one()
            if n_new <= _NEW_EVIDENCE * n_labels:
                return
    with database.write() as session:
        pipeline = locked_idle(session, name)
        if session.scalar(last.with_only_columns(RunRow.id)) == (seen and seen.id):
            _add_run(session, pipeline, "worse", new_id("run"))


def _add_run(session: Session, pipeline: PipelineRow, trigger: str, run_id: str) -> RunRow:
    run = RunRow(id=run_id, trigger=trigger, status="running", step="fetch")
    run.pipeline_id, run.pipeline, run.config = pipeline.id, pipeline.name, pipeline.config
    session.add(run)
    audit.record(session, "pipeline.run", pipeline.name, run_id=run_id, trigger=trigger)
    session.flush()
    session.refresh(run)
    return run


def _now(session: Session) -> float:
    return session.execute(select(Now())).scalar_one()
