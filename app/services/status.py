from typing import Literal

from app.errors import DatabaseUnavailableError
from app.services.model_cache import ModelCache
from app.store import workers
from app.store.database import Database


class Status:
    def __init__(self, database: Database, model_cache: ModelCache) -> None:
        self._database, self._model_cache = database, model_cache

    def readiness(self) -> Literal["ok", "degraded"]:
        try:
            self._database.ping()
        except DatabaseUnavailableError:
            if not len(self._model_cache):
                raise
            return "degraded"
        return "ok"

    def workers(self) -> list[workers.LiveWorker]:
        return workers.live(self._database)
