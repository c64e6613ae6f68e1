import asyncio
import time
from concurrent.futures import Future
from typing import Literal

from app.errors import DatabaseUnavailableError
from app.services.runtime.single_flight import SingleFlight
from app.services.serving.model_cache import ModelCache
from app.store.database import Database

_PATIENCE_S = 1.0  # probes commonly give up after two


class Status:
    def __init__(self, database: Database, model_cache: ModelCache) -> None:
        self._database, self._model_cache = database, model_cache
        self._pings = SingleFlight("ping")
        self._ping: Future[None] | None = None
        self._deadline = 0.0

    async def readiness(self) -> Literal["ok", "degraded"]:
        if await self.database_answers():
            return "ok"
        if not len(self._model_cache):
            raise DatabaseUnavailableError(
                "The database does not answer, and no model is loaded. Try again shortly."
            )
        return "degraded"

    async def database_answers(self) -> bool:
        """All who ask share one ping, and once it is overdue none waits for it."""
        if (ping := self._pings.submit(None, self._database.ping)) is not self._ping:
            self._ping, self._deadline = ping, time.monotonic() + _PATIENCE_S
        if (left := self._deadline - time.monotonic()) <= 0:
            return False
        try:
            await asyncio.wait_for(asyncio.wrap_future(ping), left)
        except (DatabaseUnavailableError, TimeoutError):
            return False
        return True
