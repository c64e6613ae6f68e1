from typing import Literal

from app.errors import DatabaseUnavailableError
from app.services.residents import Residents
from app.store import workers
from app.store.database import Database


class Status:
    def __init__(self, database: Database, residents: Residents) -> None:
        self._database, self._residents = database, residents

    def readiness(self) -> Literal["ok", "degraded"]:
        try:
            self._database.ping()
        except DatabaseUnavailableError:
            if not len(self._residents):
                raise
            return "degraded"
        return "ok"

    def workers(self) -> list[workers.LiveWorker]:
        return workers.live(self._database)
