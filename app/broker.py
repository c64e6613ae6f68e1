"""Celery, which only delivers: a message is a job's id, and the database holds the rest."""

import logging
import ssl
from typing import Any

from celery import Celery

RUN_JOB = "ptarl.run_job"
QUEUES = ("gpu", "cpu")

log = logging.getLogger(__name__)

_PUBLISH_TIMEOUT_S = 2

# Kombu only hides a message that it has delivered, and would keep it for ever.
_DROP_DELIVERED = (
    "PRAGMA auto_vacuum=FULL",
    "VACUUM",
    "CREATE TRIGGER IF NOT EXISTS drop_delivered AFTER UPDATE OF visible ON kombu_message "
    "WHEN NOT new.visible BEGIN DELETE FROM kombu_message WHERE id = new.id; END",
)


def make_celery(url: str, *, publisher: bool, loader: type | None = None) -> Celery:
    options: dict[str, Any] = {}
    if publisher and not is_embedded(url):
        # A frozen Redis would block a publisher without end. A consumer must be able to wait.
        options = {
            "socket_timeout": _PUBLISH_TIMEOUT_S,
            "socket_connect_timeout": _PUBLISH_TIMEOUT_S,
            "max_retries": 0,
        }
    celery = Celery("ptarl", broker=url, loader=loader, set_as_current=not publisher)
    celery.conf.update(
        broker_transport_options=options,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_ignore_result=True,
        task_publish_retry=False,
        task_default_queue="cpu",
    )
    if url.lower().startswith("rediss://"):
        # Kombu would check nothing. Any ssl_* option in the URL takes the place of this.
        celery.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return celery


def parts_queue(on_gpu: bool) -> str:
    """Apart from the jobs' queues. A worker takes from each in turn, so parts starve no job."""
    return "gpu-parts" if on_gpu else "cpu-parts"


def is_embedded(url: str) -> bool:
    return url.startswith("sqla+")


class Broker:
    def __init__(self, url: str) -> None:
        self._celery = make_celery(url, publisher=True)

    def declare_queues(self) -> None:
        """The embedded broker's tables must exist before two processes race to create them."""
        with self._celery.connection_for_write() as connection:
            for queue in QUEUES:
                connection.default_channel.queue_declare(queue)
            with connection.default_channel.session as session:
                for statement in _DROP_DELIVERED:
                    session.connection().exec_driver_sql(statement)

    def publish(self, job_id: str, queue: str) -> bool:
        try:
            self._celery.send_task(RUN_JOB, args=[job_id], queue=queue)
        except Exception as error:  # each transport raises its own, and the remedy is the same
            cause = f"{type(error).__name__}: {error}"
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause += " Name the server's CA with ?ssl_ca_certs=FILE in PTARL_BROKER_URL."
            log.warning("Job %s was not published (%s); will retry", job_id, cause)
            return False
        return True

    def close(self) -> None:
        self._celery.close()
