import logging
import threading
from collections.abc import Callable

from app.errors import DatabaseUnavailableError

log = logging.getLogger(__name__)


class Periodic:
    """Calls a function on a thread of its own until it is stopped, whatever the function raises."""

    def __init__(self, name: str, interval_s: float, function: Callable[[], None]) -> None:
        self._interval_s, self._function = interval_s, function
        self._woken = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join(timeout=5)

    def _run(self) -> None:
        while not self._stopped:
            self._woken.clear()
            try:
                self._function()
            except DatabaseUnavailableError:
                log.warning("%s: the database is unavailable", self._thread.name)
            except Exception:
                log.exception("%s failed", self._thread.name)
            if not self._stopped:
                self._woken.wait(self._interval_s)
