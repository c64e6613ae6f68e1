"""`ptarl serve`."""

import fcntl
import logging
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from prometheus_client.multiprocess import mark_process_dead

from app.broker import Broker
from app.errors import SetupError
from app.logs import configure_logging
from app.services.access import Access
from app.services.telemetry import SHARED_FOLDER_VARIABLE
from app.settings import Settings
from app.store import deliveries
from app.store.database import Database
from app.store.migrate import migrate, require_migrated
from app.supervisor import Supervisor, module_command
from ptarl_core.base import limit_threads, probe_device

log = logging.getLogger(__name__)

_API_GRACE_S = 40  # 5 for requests to end, 20 for monitors to write, and time to count the rest


def run_server(settings: Settings) -> None:
    configure_logging(settings)
    limit_threads()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(0))  # so that the stack below unwinds
    is_embedded = settings.is_embedded()
    with ExitStack() as stack:
        if is_embedded:
            if settings.device not in ("auto", "cpu"):  # its worker would refuse without end
                probe_device(settings.device)
            stack.enter_context(_own_data_dir(settings))
        database = stack.enter_context(closing(Database(settings.database())))
        (migrate if is_embedded else require_migrated)(database)
        Access(database, settings).check_start()
        listener = stack.enter_context(_listen(settings.host, settings.port))

        children = [_embedded_worker(settings, database)] if is_embedded else []
        if settings.workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ptarl-metrics-"))
            children += [_api_process(settings, listener, folder) for _ in range(settings.workers)]
        for child in children:
            stack.callback(child.stop)
        for child in children:
            stack.callback(child.ask_to_stop)
            child.start()

        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Serving the console on http://%s:%d, and /docs beside it", host, settings.port)
        if settings.workers > 1:
            threading.Event().wait()
        from app.cli.api_process import serve_on

        serve_on(listener, settings)


def _flags(settings: Settings) -> dict[str, str]:
    """What a flag may have set, for a child's environment."""
    return {
        "PTARL_DATA_DIR": str(settings.data_dir.resolve()),
        "PTARL_ALLOW_KEYLESS": str(settings.allow_keyless),
    }


def _embedded_worker(settings: Settings, database: Database) -> Supervisor:
    with closing(Broker(settings.broker())) as broker:
        broker.declare_queues()
    command = module_command("worker", "--queues", "gpu,cpu", "--supervised")
    forget = partial(deliveries.forget_workers, database)
    return Supervisor("worker", command, _flags(settings), before_start=forget)


def _api_process(settings: Settings, listener: socket.socket, metrics_folder: str) -> Supervisor:
    return Supervisor(
        "API process",
        module_command("app.cli.api_process", str(listener.fileno())),
        _flags(settings) | {SHARED_FOLDER_VARIABLE: metrics_folder},
        grace_s=_API_GRACE_S,
        pass_fds=[listener.fileno()],
        after_end=partial(mark_process_dead, path=metrics_folder),
    )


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
