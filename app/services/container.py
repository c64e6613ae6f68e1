from app.dispatch import Dispatcher
from app.services.access import Access
from app.services.datasets import Datasets
from app.services.jobs import Jobs
from app.services.models import Models
from app.services.monitoring.log import MonitorLog
from app.services.monitoring.monitors import Monitors
from app.services.monitoring.reports import Reports
from app.services.pipelines.runner import Pipelines
from app.services.pipelines.steps import Steps
from app.services.runtime.lanes import Lanes
from app.services.serving.model_cache import ModelCache
from app.services.serving.predictions import PredictionService
from app.services.status import Status
from app.services.submissions import Submissions
from app.services.telemetry import Telemetry
from app.settings import Settings
from app.store.database import Database


class Services:
    """All that one API process holds. Making it opens no connection."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = database = Database(settings.database(), settings.lease_s)
        self.lanes = Lanes(settings)
        self.dispatcher = Dispatcher(database, settings)
        self.telemetry = Telemetry(database)
        self.model_cache = ModelCache(database, settings.model_cache_bytes, self.telemetry)
        self.access = Access(database, settings)
        self.datasets = Datasets(database, settings)
        self.submissions = Submissions(database, settings, self.dispatcher)
        self.jobs = Jobs(database, self.model_cache)
        self.models = Models(database, self.model_cache)
        self.monitor_log = MonitorLog(database, settings.monitor_buffer_bytes, self.telemetry)
        self.monitors = Monitors(database, settings, self.monitor_log, self.datasets)
        self.reports = Reports(database, self.monitor_log)
        self.predictions = PredictionService(settings, self.telemetry, self.monitor_log)
        self.status = Status(database, self.model_cache)
        parts = self.submissions, self.datasets, self.models, self.monitors, self.model_cache
        steps = Steps(database, settings, *parts)
        self.pipelines = Pipelines(steps, self.lanes.predictions.priority)
        self._threads = (
            self.monitor_log,
            self.monitors,
            self.access,
            self.model_cache,
            self.dispatcher,
        )
        self.is_closing = False
        """Tells requests that wait on a job to answer now."""

    def start(self) -> None:
        self.access.refresh()
        self.monitor_log.refresh()
        for periodic in self._threads:
            periodic.start()

    def close(self) -> None:
        for periodic in self._threads:
            periodic.stop()
        self.database.close()
