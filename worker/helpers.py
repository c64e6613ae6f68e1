"""A job's side of its parts: it finds other workers, and offers them work through the database."""

import logging
from contextlib import suppress
from functools import cache

from app.broker import Broker, is_embedded, parts_queue
from app.errors import DatabaseUnavailableError, StorageFullError
from app.settings import Settings
from app.store import parts, workers
from app.store.attempts import Attempt
from app.store.deliveries import MAX_LOSSES
from ptarl_core.base import Bundle, Helpers
from worker.retry import with_retry

log = logging.getLogger(__name__)


def helpers_of(attempt: Attempt, settings: Settings) -> Helpers:
    url = settings.broker()
    return Helpers() if is_embedded(url) else OtherWorkers(attempt, _broker(url))


_broker = cache(Broker)


class OtherWorkers(Helpers):
    def __init__(self, attempt: Attempt, broker: Broker) -> None:
        self._attempt, self._broker = attempt, broker
        self._n_mishaps = 0

    def count(self, *, on_gpu: bool) -> int:
        job, queue = self._attempt.job, parts_queue(on_gpu)
        with suppress(DatabaseUnavailableError):
            # Helpers that keep failing, as with too little memory, would only hold the job up.
            live = workers.live(self._attempt.database) if self._n_mishaps < MAX_LOSSES else []
            free = (w for w in live if w.id != job.worker_id and set(w.job_ids) <= {job.id})
            return sum(worker.queue_of_parts == queue for worker in free)
        return 0

    def offer(self, request: Bundle, *, on_gpu: bool) -> str | None:
        try:
            part_id = parts.offer(self._attempt, request.pack(), "cuda" if on_gpu else "cpu")
        except (DatabaseUnavailableError, StorageFullError):
            return None
        self._n_mishaps += not self._broker.publish(part_id, parts_queue(on_gpu))
        return part_id

    def withdraw(self, key: str) -> bool:
        is_free, mishap = with_retry(lambda: parts.withdraw(self._attempt, key))
        if mishap:
            log.warning("Job %s does %s itself: %s", self._attempt.job.id, key, mishap)
            self._n_mishaps += 1
        return is_free

    def collect(self, key: str) -> Bundle | None:
        if (data := with_retry(lambda: parts.result(self._attempt, key))) is None:
            return None
        with_retry(lambda: parts.remove(self._attempt, key))
        return Bundle.unpack(data)
