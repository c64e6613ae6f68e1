"""A child process that is restarted if it dies, and never outlives us."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence

from app.periodic import Periodic

log = logging.getLogger(__name__)


def module_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the working directory off the path, where a user's `app` or `worker` would win.
    return [sys.executable, "-P", "-m", module, *arguments]


def end_with_supervisor() -> None:
    """For the child: it holds the supervisor's pipe as its input, and ends when that closes."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        os.killpg(0, signal.SIGKILL)  # our own process group, which the supervisor made

    threading.Thread(target=watch, daemon=True).start()


class Supervisor(Periodic):
    def __init__(
        self,
        what: str,
        command: list[str],
        variables: dict[str, str],
        *,
        grace_s: float = 12,
        pass_fds: Sequence[int] = (),
        before_start: Callable[[], None] = lambda: None,
        after_end: Callable[[int], None] = lambda _: None,
    ) -> None:
        super().__init__("supervisor", 1, self._keep_alive)
        self._what, self._command, self._pass_fds = what, command, pass_fds
        self._before_start, self._after_end = before_start, after_end
        self._grace_s = grace_s
        self._environment = os.environ | variables
        self._asked_at = 0.0
        self._process: subprocess.Popen[bytes] | None = None

    def ask_to_stop(self) -> None:
        """Lets several children wind down side by side."""
        super().stop()
        if self._process is not None and not self._asked_at:
            log.info("Stopping the %s", self._what)
            self._asked_at = time.monotonic()
            self._process.terminate()

    def stop(self) -> None:
        try:
            self.ask_to_stop()
            if self._process is not None:
                self._process.wait(self._asked_at + self._grace_s - time.monotonic())
        except subprocess.TimeoutExpired:
            log.warning("The %s did not stop in %g s; killing it", self._what, self._grace_s)
        finally:
            self._end_group()

    def _keep_alive(self) -> None:
        if self._process is not None:
            if (status := self._process.poll()) is None:
                return
            log.warning("The %s ended with status %s; restarting it", self._what, status)
            self._end_group()
        self._before_start()
        self._process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.PIPE,
            pass_fds=self._pass_fds,
            start_new_session=True,
        )

    def _end_group(self) -> None:
        if (process := self._process) is None:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert process.stdin is not None
        process.stdin.close()
        self._process = None
        self._after_end(process.pid)
