"""The Celery application and its one task."""

import os
import threading
import time
from functools import cache
from typing import Any

from celery import Celery, shared_task, signals
from celery.loaders.app import AppLoader
from kombu.transport.sqlalchemy import Transport as EmbeddedTransport

from app.broker import RUN_JOB, is_embedded, make_celery
from app.logs import configure_logging
from app.settings import Settings, load_settings
from app.store import attempts
from app.store.database import Database
from app.store.tables import PART


class _Loader(AppLoader):
    """Celery's own looks in the working directory first, where a user's `worker` would win."""

    def import_from_cwd(self, module: str, imp: Any = None, package: str | None = None) -> Any:
        return self.import_module(module, package)


def make_app(broker_url: str, worker_id: str, device: str) -> Celery:
    # That transport hands all its options to SQLAlchemy, so this one cannot be given as an option.
    EmbeddedTransport.polling_interval = 0.2
    celery = make_celery(broker_url, publisher=False, loader=_Loader)
    celery.conf.update(
        # Acknowledged early: with late acks, Redis delivers a long job again while it runs.
        task_acks_late=False,
        worker_concurrency=1,
        # The embedded worker is alone, so it keeps nothing from others by taking all messages.
        worker_prefetch_multiplier=0 if is_embedded(broker_url) else 1,
        worker_disable_prefetch=not is_embedded(broker_url),
        worker_enable_remote_control=not is_embedded(broker_url),
        worker_pool_start_method="spawn",  # CUDA does not survive a fork
        worker_proc_alive_timeout=120,
        worker_redirect_stdouts=False,
        imports=[__name__],
        ptarl_worker_id=worker_id,
        ptarl_device=device,
    )
    return celery


@shared_task(name=RUN_JOB, bind=True)
def run_job(task: Any, job_id: str) -> None:
    from worker.attempt import run_attempt
    from worker.helping import forget
    from worker.kinds import work_of

    settings, database = _connect()
    if (job := attempts.peek(database, job_id)) is None:
        return
    if job.kind != PART:
        forget()
    work_of(job)  # its libraries load before the lease and the time limit begin
    conf = task.app.conf
    if attempt := attempts.claim(database, job_id, conf.ptarl_worker_id, settings.lease_s):
        run_attempt(attempt, settings, conf.ptarl_device)


@cache
def _connect() -> tuple[Settings, Database]:
    settings = load_settings()
    return settings, Database(settings.database(), settings.lease_s)


@signals.setup_logging.connect
def _set_up_logging(**_: Any) -> None:
    configure_logging(load_settings())


@signals.worker_process_init.connect
def _prepare_child(**_: Any) -> None:
    _set_up_logging()
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    import worker.attempt  # noqa: F401 - so that the first job does not wait for it


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
