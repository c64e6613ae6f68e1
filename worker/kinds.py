"""What each kind of job does. Each returns the step that stores its result."""

from collections.abc import Callable

from worker.context import JobContext, Store
from worker.importing import fetch
from worker.scoring import score
from worker.training import train_one, tune

KINDS: dict[str, Callable[[JobContext], Store]] = {
    "train": train_one,
    "tune": tune,
    "score": score,
    "import": fetch,
}
