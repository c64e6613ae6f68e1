"""Does a part of another worker's job."""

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
"""By the part's job: what has been loaded for it, since more of its parts will come."""


def help_with(prepare: Callable[[JobContext], Doer], context: JobContext) -> Store:
    job_id, request = (
        context.attempt.job.parent_id or "",
        Bundle.unpack(context.checkpoint() or b""),
    )
    kept = _kept.get(job_id)
    forget()
    doer = kept[0] if kept else prepare(replace(context, resources=ExitStack()))
    result = doer(context, request).pack()
    timer = threading.Timer(_KEPT_S, forget)
    _kept[job_id], timer.daemon = (doer, timer), True
    timer.start()
    return partial(context.attempt.succeed_with_output, io.BytesIO(result), 0, [])


def forget() -> None:
    for job_id in list(_kept):
        if kept := _kept.pop(job_id, None):
            kept[1].cancel()
    kept = None
    release_memory()
