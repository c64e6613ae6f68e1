"""Does a part of another worker's job."""

import gc
import io
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from app.memory import release_memory
from ptarl_core.base import Bundle
from worker.context import JobContext, Store

Doer = Callable[[JobContext, Bundle], Bundle]

_KEPT_S = 60

_kept: dict[str, tuple[Doer, threading.Timer]] = {}
"""What has been loaded for the job that was helped last, since more of its parts will come."""


def help_with(prepare: Callable[[JobContext], Doer], context: JobContext) -> Store:
    job_id = context.attempt.job.parent_id or ""
    request, doer = Bundle.unpack(context.checkpoint() or b""), _take(job_id)
    if doer is None:
        forget()
        doer = prepare(replace(context, resources=ExitStack()))  # its file outlives this part
    result = doer(context, request).pack()
    timer = threading.Timer(_KEPT_S, forget)
    _kept[job_id], timer.daemon = (doer, timer), True
    timer.start()
    return partial(context.attempt.succeed_with_output, io.BytesIO(result), 0, [])


def forget() -> None:
    if any(map(_take, list(_kept))):
        gc.collect()
        release_memory()


def _take(job_id: str) -> Doer | None:
    if (kept := _kept.pop(job_id, None)) is None:
        return None
    kept[1].cancel()
    return kept[0]
