"""The embedded worker: a child process that is restarted if it dies, and never outlives us."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable

from app.periodic import Periodic
from app.settings import Settings

log = logging.getLogger(__name__)

_GRACE_S = 10


def worker_command(*arguments: str) -> list[str]:
    # -P keeps the working directory off the path, where a user's `app` or `worker` would win.
    return [sys.executable, "-P", "-m", "worker", *arguments]


class Supervisor(Periodic):
    def __init__(self, settings: Settings, before_start: Callable[[], None]) -> None:
        super().__init__("supervisor", 1, self._keep_alive)
        self._before_start = before_start
        self._environment = os.environ | {
            "PTARL_DATA_DIR": str(settings.data_dir.resolve()),
            "PTARL_DEVICE": settings.device,
        }
        self._process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        super().stop()
        if self._process is not None:
            log.info("Stopping the worker; a running job will resume at the next start")
            try:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_GRACE_S)
            finally:
                self._end_group()

    def _keep_alive(self) -> None:
        if self._process is not None:
            if self._process.poll() is None:
                return
            log.warning("The worker ended with status %s; restarting it", self._process.returncode)
            self._end_group()
        self._before_start()
        # It holds our pipe as its input, and ends itself when that closes.
        self._process = subprocess.Popen(
            worker_command("--queues", "gpu,cpu", "--supervised"),
            env=self._environment,
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def _end_group(self) -> None:
        assert self._process is not None and self._process.stdin is not None
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process.stdin.close()
        self._process = None
