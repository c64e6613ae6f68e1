"""What each kind of job does. Each returns the step that stores its result."""

from collections.abc import Callable

from worker.context import JobContext, Store
from worker.importing import fetch
from worker.scoring import score


def work_of(kind: str) -> Callable[[JobContext], Store]:
    """Only training loads torch, which more than doubles a worker's memory."""
    if work := {"score": score, "import": fetch}.get(kind):
        return work
    from worker.training import train_one, tune

    return tune if kind == "tune" else train_one
