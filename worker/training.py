"""Runs a claimed training job to its end."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import torch

from app.errors import DatabaseUnavailableError, ServiceError
from app.settings import Settings
from app.store import blobs, datasets
from app.store.attempts import Attempt, FencedError, GiveUpError
from ptarl_core.artifact import Model
from ptarl_core.config import TrainConfig
from ptarl_core.errors import DeviceError, PTaRLError
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import load_for_training
from ptarl_core.tables.schema import TableInfo
from ptarl_core.tables.table import Table
from ptarl_core.training.run import train
from worker.heartbeat import Heartbeat

T = TypeVar("T")

log = logging.getLogger(__name__)

_DATABASE_PATIENCE_S = 600
_OUT_OF_MEMORY = (
    "The worker ran out of memory. Lower `params.batch_size` or the model's size, or train on "
    "fewer rows or columns."
)


def run_attempt(attempt: Attempt, settings: Settings, worker_device: str) -> None:
    job = attempt.job
    log.info("Job %s: attempt %d started", job.id, job.attempt)
    heartbeat = Heartbeat(attempt, settings)
    heartbeat.start()
    try:
        with suppress(FencedError):
            _conclude(attempt, heartbeat, worker_device)
    finally:
        heartbeat.stop()
        torch.cuda.empty_cache()
    log.info("Job %s: attempt %d ended", job.id, job.attempt)


def _conclude(attempt: Attempt, heartbeat: Heartbeat, worker_device: str) -> None:
    try:
        model = _train(attempt, heartbeat, worker_device)
        model_file, card = model.to_bytes(), model.card.model_dump(mode="json")
        _patiently(heartbeat.beat)
        _patiently(lambda: attempt.succeed(model_file, card))
        return
    except GiveUpError:
        _patiently(attempt.give_up)
        return
    except (FencedError, DatabaseUnavailableError):
        raise  # the job is another's, or will be when its lease ends
    except (PTaRLError, ServiceError) as error:
        code, detail = error.code, str(error)
    except Exception as error:
        log.exception("Job %s failed", attempt.job.id)
        code, detail = _diagnose(error)
    _patiently(heartbeat.beat)
    _patiently(lambda: attempt.fail(code, detail))


def _train(attempt: Attempt, heartbeat: Heartbeat, worker_device: str) -> Model:
    job = attempt.job
    if job.device == "cuda" and worker_device == "cpu":
        raise DeviceError(
            "The job asks for device cuda, and its worker has no GPU. Use auto or cpu."
        )
    config = TrainConfig(**job.config)
    table = _patiently(lambda: _load(attempt, config))
    blob_id = job.checkpoint_blob_id
    checkpoint = _patiently(lambda: blobs.read_blob(attempt.database, blob_id)) if blob_id else None
    device = "cpu" if job.device == "cpu" else worker_device
    return train(table, config, device=device, monitor=heartbeat, checkpoint=checkpoint)


def _load(attempt: Attempt, config: TrainConfig) -> Table:
    dataset = datasets.get(attempt.database, attempt.job.dataset_id)
    info, options = TableInfo(**dataset.info), ReadOptions(**dataset.options)
    with blobs.open_blob(attempt.database, dataset.blob_id) as file:
        return load_for_training(file, info, options, config, features=True)


def _diagnose(error: Exception) -> tuple[str, str]:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "out_of_memory", _OUT_OF_MEMORY
    return (
        "internal_error",
        f"Training failed with {type(error).__name__}. The worker's log has more.",
    )


def _patiently(action: Callable[[], T]) -> T:
    """Waits for a database that is restarting, rather than lose a finished model."""
    deadline = time.monotonic() + _DATABASE_PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(DatabaseUnavailableError):
            return action()
        time.sleep(1)
    return action()
