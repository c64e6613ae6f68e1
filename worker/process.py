"""The worker's main process: it consumes messages and shows that it lives. A child trains."""

import logging
import os
import socket
from contextlib import suppress
from typing import Any

from celery import signals

from app.broker import QUEUES, is_embedded
from app.dispatch import Dispatcher
from app.errors import DatabaseUnavailableError, SetupError
from app.logs import configure_logging
from app.periodic import Periodic
from app.settings import Settings, load_settings
from app.store import workers
from app.store.database import Database
from app.store.migrate import require_migrated
from app.store.tables import new_id, utc_now
from app.supervisor import end_with_supervisor
from ptarl_core.base import probe_device
from worker.tasks import make_app

log = logging.getLogger(__name__)


class Presence(Periodic):
    def __init__(self, database: Database, settings: Settings, identity: workers.Identity) -> None:
        super().__init__("presence", settings.beat_s, self._announce)
        self._database, self._lease_s, self._identity = database, settings.lease_s, identity
        self._draining = False

    def drain(self, **_: Any) -> None:
        """The child reads this with its next heartbeat, and hands its job back."""
        self._draining = True
        self.wake()

    def stop(self) -> None:
        super().stop()
        with suppress(DatabaseUnavailableError):
            workers.leave(self._database, self._identity.id)

    def _announce(self) -> None:
        workers.announce(self._database, self._identity, self._lease_s, draining=self._draining)


def run(queues: str | None, *, supervised: bool) -> int:
    settings = load_settings()
    configure_logging(settings)
    identity = _identify(settings.device, queues)
    if settings.is_embedded() and not supervised:
        raise SetupError(
            "Set PTARL_DATABASE_URL and PTARL_BROKER_URL. Without them, `ptarl serve` runs a "
            "worker of its own."
        )
    if supervised:
        end_with_supervisor()
    database = Database(settings.database(), settings.lease_s)
    require_migrated(database)

    if identity.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # torch asks the driver even for work on the CPU
    celery = make_app(settings.broker(), identity.id, identity.device)
    presence, dispatcher = Presence(database, settings, identity), Dispatcher(database, settings)

    def on_ready(**_: Any) -> None:
        presence.start()
        if not supervised:  # the supervisor's own dispatcher lives as long as we do
            dispatcher.start()
        log.info("Worker ready on %s, queues %s", identity.device, ",".join(identity.queues))

    signals.worker_ready.connect(on_ready)
    signals.worker_shutting_down.connect(presence.drain)
    # Redis needs the stock gossip, mingle and heartbeat, or a restart of it leaves us deaf.
    alone = is_embedded(settings.broker())
    helping = None if alone else identity.queue_of_parts
    consumer = celery.Worker(
        hostname=f"{identity.id}@{identity.hostname}",
        queues=identity.queues + ([helping] if helping else []),
        quiet=True,
        without_gossip=alone,
        without_mingle=alone,
        without_heartbeat=alone,
    )
    try:
        consumer.start()
    finally:
        dispatcher.stop()
        presence.stop()
    return int(consumer.exitcode or 0)


def _identify(device_name: str, queues: str | None) -> workers.Identity:
    device, product = probe_device(device_name)
    chosen = queues.split(",") if queues else ["cpu"] if device == "cpu" else list(QUEUES)
    if not set(chosen) <= set(QUEUES):
        raise SetupError(f"Unknown queue in {queues!r}. The queues are gpu and cpu.")
    return workers.Identity(
        id=new_id("wrk"),
        hostname=socket.gethostname(),
        device=device,
        device_name=product,
        queues=chosen,
        started_at=utc_now(),
    )
