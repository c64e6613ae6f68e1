"""The one place where projects are kept apart."""

from sqlalchemy import event
from sqlalchemy.orm import ORMExecuteState, Session, with_loader_criteria

from app.store import actors
from app.store.tables import InProject, JobRow


class ProjectSession(Session):
    """To its selects, updates and deletes, no rows exist but those of the actor's project."""


@event.listens_for(ProjectSession, "do_orm_execute")
def _confine(execution: ORMExecuteState) -> None:
    actor = actors.current()
    if (project := actor.project) is None or execution.is_insert:
        return
    criteria = [
        with_loader_criteria(InProject, lambda row: row.project == project, include_aliases=True)
    ]
    if not actor.has("train"):  # any other job tells of the training rows
        criteria.append(with_loader_criteria(JobRow, JobRow.kind == "score", include_aliases=True))
    execution.statement = execution.statement.options(*criteria)
