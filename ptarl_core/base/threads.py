"""How many threads to run. Left alone, most libraries count the host's cores."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache

from threadpoolctl import ThreadpoolController, threadpool_limits

SCORING_THREADS = ContextVar("scoring_threads", default=1)


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota, rounded up."""
    import joblib

    return int(joblib.cpu_count())


def limit_threads() -> None:
    """For a service's process and its children, before torch loads. OMP_NUM_THREADS wins."""
    if os.environ.get("OMP_NUM_THREADS"):
        return
    n_threads = openmp_threads(usable_cores())
    if n_threads == os.cpu_count():
        return  # torch's own choice, the physical cores, is better
    os.environ["OMP_NUM_THREADS"] = str(n_threads)

    import pyarrow

    # These two may have loaded already, and read the variable.
    pyarrow.set_cpu_count(n_threads)
    threadpool_limits(n_threads, "blas")


@contextmanager
def scoring_threads(n_threads: int | None = None) -> Iterator[None]:
    """In this block a graph or LightGBM answers on so many threads, or on OpenMP's number.

    Outside it they keep to one, as a server's requests run side by side.
    """
    given = os.environ.get("OMP_NUM_THREADS", "")
    token = SCORING_THREADS.set(n_threads or (given.isdecimal() and int(given)) or usable_cores())
    try:
        yield
    finally:
        SCORING_THREADS.reset(token)


def one_blas_thread() -> AbstractContextManager[object]:
    """For solvers. Between their tiny sums BLAS's threads spin, against each other and torch's."""
    return _loaded_pools().limit(limits=1, user_api="blas")


_loaded_pools = cache(ThreadpoolController)  # finding them takes longer than a solver does


def openmp_threads(wanted: int) -> int:
    """One on macOS, where torch, scikit-learn and the boosters each load their own OpenMP.

    There the threads that one copy starts can call into another, which crashes the process.
    """
    return 1 if sys.platform == "darwin" else wanted


def safe_openmp() -> AbstractContextManager[object]:
    """`openmp_threads`, for a call that takes no number of threads."""
    return threadpool_limits(1, "openmp") if sys.platform == "darwin" else nullcontext()
