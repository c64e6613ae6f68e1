"""What each kind of job does. Each returns the step that stores its result."""

from collections.abc import Callable
from functools import partial

from app.store.tables import PART, JobRow
from worker import helping, scoring
from worker.context import JobContext, Store
from worker.importing import fetch


def work_of(job: JobRow) -> Callable[[JobContext], Store]:
    """Only training loads torch, which more than doubles a worker's memory."""
    if job.kind == PART and job.config["of"] == "score":
        return partial(helping.help_with, scoring.prepare_helper)
    if work := {"score": scoring.score, "import": fetch}.get(job.kind):
        return work
    from worker import training

    if job.kind == PART:
        return partial(helping.help_with, training.prepare_helper)
    return training.tune if job.kind == "tune" else training.train_one
