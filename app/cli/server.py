"""`ptarl serve`."""

import fcntl
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from types import FrameType

import torch
import uvicorn

from app.api.application import create_app
from app.errors import SetupError
from app.logs import configure_logging
from app.services.container import Services
from app.settings import Settings
from app.store import deliveries
from app.store.migrate import migrate, require_migrated
from app.supervisor import Supervisor
from ptarl_core.devices import resolve_device

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def __init__(self, services: Services) -> None:
        app = create_app(services)
        super().__init__(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5))
        self._services = services

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._services.is_closing = True
        super().handle_exit(sig, frame)


def run_server(settings: Settings) -> None:
    configure_logging()
    torch.set_num_threads(1)  # requests run side by side, each on its own thread
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(0))  # so that the stack below unwinds
    is_embedded = settings.is_embedded()
    with ExitStack() as stack:
        if is_embedded:
            resolve_device(settings.device)
            stack.enter_context(_own_data_dir(settings))
        services = stack.enter_context(closing(Services(settings)))
        (migrate if is_embedded else require_migrated)(services.database)
        services.access.check_start()
        listener = stack.enter_context(_listen(settings.host, settings.port))
        if is_embedded:
            services.dispatcher.broker.declare_queues()
            supervisor = Supervisor(settings, lambda: deliveries.forget_workers(services.database))
            supervisor.start()
            stack.callback(supervisor.stop)
        services.dispatcher.start()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Serving on http://%s:%d; the OpenAPI page is at /docs", host, settings.port)
        _Server(services).run([listener])


@contextmanager
def _own_data_dir(settings: Settings) -> Iterator[None]:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (settings.data_dir / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(
                f"Another `ptarl serve` is using {settings.data_dir}. Stop it, or pass --data-dir."
            ) from None
        # The broker keeps every message that it ever had, and waiting jobs are published again.
        for stale in settings.data_dir.glob(f"{settings.broker_file.name}*"):
            stale.unlink()
        yield


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. Try --port.") from None
