import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from app.errors import DatabaseUnavailableError

T = TypeVar("T")

_PATIENCE_S = 600


def with_retry(action: Callable[[], T]) -> T:
    """Waits for a database that is restarting, rather than lose the work so far."""
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(DatabaseUnavailableError):
            return action()
        time.sleep(1)
    return action()
