from app.dispatch import Dispatcher
from app.services.access import Access
from app.services.datasets import Datasets
from app.services.jobs import Jobs
from app.services.models import Models
from app.services.predictions import Predictions
from app.services.residents import Residents
from app.services.status import Status
from app.settings import Settings
from app.store.database import Database


class Services:
    """All that one API process holds. Making it opens no connection."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = database = Database(settings.database())
        self.dispatcher = Dispatcher(database, settings)
        residents = Residents(database, settings.model_cache_bytes)
        self.access = Access(database, settings)
        self.datasets = Datasets(database, settings)
        self.jobs = Jobs(database, self.dispatcher)
        self.models = Models(database, residents)
        self.predictions = Predictions(residents, settings)
        self.status = Status(database, residents)
        self.is_closing = False
        """Tells requests that wait on a job to answer now."""

    def close(self) -> None:
        self.dispatcher.stop()
        self.database.close()
