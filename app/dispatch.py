"""Gets queued jobs to workers, and mends what crashes leave behind.

Every API process and every worker runs this. Each step is safe to run twice.
"""

from app.broker import Broker
from app.periodic import Periodic
from app.settings import Settings
from app.store import blobs, deliveries, idempotency, runs, workers
from app.store.database import Database
from app.store.workers import Worker


def choose_queue(device: str, live: list[Worker]) -> str:
    """`device` is the job's: auto, cpu or cuda."""
    on_gpu_queue = [worker for worker in live if "gpu" in worker.queues]
    if device == "auto" and on_gpu_queue:
        serves_cpu = any("cpu" in worker.queues for worker in live)
        return "gpu" if not serves_cpu or any(w.has_gpu for w in on_gpu_queue) else "cpu"
    return "gpu" if device == "cuda" else "cpu"


def able_workers(device: str, live: list[Worker]) -> list[Worker]:
    queue = choose_queue(device, live)
    return [w for w in live if queue in w.queues and (w.has_gpu or device != "cuda")]


class Dispatcher(Periodic):
    """Publishes on its own thread, so that a frozen broker delays no request."""

    def __init__(self, database: Database, settings: Settings) -> None:
        super().__init__("dispatcher", settings.beat_s, self._reconcile)
        self._database, self._settings = database, settings
        self.broker = Broker(settings.broker())

    def stop(self) -> None:
        super().stop()
        self.broker.close()

    def _reconcile(self) -> None:
        deliveries.requeue_expired(self._database)
        live = workers.live(self._database)
        idle_queues = {queue for w in live if not w.job_ids for queue in w.queues}
        for job in deliveries.waiting(self._database, stale_after_s=self._settings.lease_s / 3):
            queue = choose_queue(job.device, live)
            # Behind busy workers a message only waits; beside an idle one it must have been lost.
            if job.published_at is not None and queue not in idle_queues:
                continue
            if deliveries.mark_published(self._database, job) and not self.broker.publish(
                job.id, queue
            ):
                deliveries.mark_unpublished(self._database, job.id)
                break
        blobs.sweep_abandoned(self._database)
        if not runs.has_unsaved_step(self._database):  # it finds what it made by a key, however old
            idempotency.sweep_expired(self._database)
        workers.sweep_dead(self._database)
        self._database.release_space()
