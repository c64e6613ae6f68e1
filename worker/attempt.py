"""Runs a claimed job to its end."""

import logging
import os
import re
import sys
from contextlib import ExitStack, suppress

from app.errors import (
    DatabaseUnavailableError,
    OutOfMemoryError,
    ServiceError,
    StorageFullError,
    is_disk_full,
)
from app.memory import release_memory
from app.settings import Settings
from app.store.actors import Actor, acting
from app.store.attempts import Attempt, FencedError, GiveUpError
from ptarl_core.base import first_line
from ptarl_core.errors import DeviceError, PTaRLError
from worker.context import JobContext
from worker.heartbeat import Heartbeat
from worker.kinds import work_of
from worker.retry import with_retry

log = logging.getLogger(__name__)

_OUT_OF_MEMORY = (
    "The worker ran out of memory. Lower `params.batch_size` or the model's size, or train on "
    "fewer rows or columns."
)


def run_attempt(attempt: Attempt, settings: Settings, worker_device: str) -> None:
    job = attempt.job
    log.info("Job %s: attempt %d started", job.id, job.attempt)
    heartbeat = Heartbeat(attempt, settings)
    heartbeat.start()
    device = "cpu" if job.device == "cpu" else worker_device
    gpu_errors: list[Exception] = []
    try:
        with acting(Actor.of(job)), suppress(FencedError), ExitStack() as resources:
            _conclude(JobContext(attempt, heartbeat, settings, device, resources), gpu_errors)
    finally:
        heartbeat.stop()
        release_memory()
        try:
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
        except RuntimeError as error:
            gpu_errors.append(error)
        if gpu_errors:
            # After most CUDA errors every later call fails too. Celery starts another process.
            log.warning("Job %s met a CUDA error; replacing the training process", job.id)
            os._exit(1)
    log.info("Job %s: attempt %d ended", job.id, job.attempt)


def _conclude(context: JobContext, gpu_errors: list[Exception]) -> None:
    attempt, heartbeat = context.attempt, context.heartbeat
    try:
        if attempt.job.device == "cuda" and context.device == "cpu":
            raise DeviceError(
                "The job asks for device cuda, and its worker has no GPU. Use auto or cpu."
            )
        store = work_of(attempt.job)(context)
        with_retry(heartbeat.beat)
        with_retry(store)
        return
    except GiveUpError:
        with_retry(attempt.give_up)
        return
    except (FencedError, DatabaseUnavailableError):
        raise  # the job is another's, or will be when its lease ends
    except (PTaRLError, ServiceError) as error:
        code, detail = error.code, str(error)
        if isinstance(error, DeviceError) and context.device != "cpu":
            gpu_errors.append(error)
    except Exception as error:
        log.exception("Job %s failed", attempt.job.id)
        code, detail = _diagnose(error)
        if _is_from_cuda(error):
            gpu_errors.append(error)
    with_retry(heartbeat.beat)
    with_retry(lambda: attempt.fail(code, detail))


def _is_from_cuda(error: Exception) -> bool:
    """cuBLAS, cuDNN and the allocator raise no class of their own."""
    return isinstance(error, RuntimeError) and bool(re.search("CUDA|CUBLAS|CUDNN", str(error)))


def _diagnose(error: Exception) -> tuple[str, str]:
    words = str(error)
    is_torchs = type(error).__name__ == "OutOfMemoryError"
    if isinstance(error, MemoryError) or is_torchs or re.search("allocate memory|bad_alloc", words):
        return OutOfMemoryError.code, _OUT_OF_MEMORY
    if _is_from_cuda(error):
        return DeviceError.code, (
            f"The GPU failed ({first_line(error)}). The worker starts afresh, so submit the job "
            "again, or with device cpu."
        )
    if is_disk_full(error):
        return StorageFullError.code, "The worker's temporary folder is full. Make room in it."
    return (
        "internal_error",
        f"The job failed with {type(error).__name__}. The worker's log has more.",
    )
