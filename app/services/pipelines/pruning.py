from contextlib import suppress

from app.errors import ConflictError, NotFoundError
from app.store import datasets, jobs, models, runs
from app.store.database import Database
from app.store.pipeline_tables import RunRow

_RUNS_KEPT = 3
_REMOVERS = {"job": jobs.remove, "ds": datasets.remove, "mdl": models.remove}


def prune_beside(database: Database, run: RunRow) -> None:
    """Deletes what its pipeline's old runs made. What is needed is looked at again next time."""
    for old in runs.outdated(database, run, _RUNS_KEPT):
        needed = runs.needed(database, old)
        left = [made for made in old.made if made in needed or not _is_removed(database, made)]
        if left != old.made:
            runs.set_made(database, old, left)


def _is_removed(database: Database, made: str) -> bool:
    try:
        with suppress(NotFoundError):
            _REMOVERS[made.partition("_")[0]](database, made)
    except ConflictError:  # a job has just begun to use it
        return False
    return True
