from app.dispatch import Dispatcher, able_workers
from app.errors import InvalidRequestError
from app.store import blobs, datasets, jobs, workers
from app.store.database import Database
from app.store.jobs import Status
from app.store.lookup import Page
from app.store.tables import Epoch, Job
from ptarl_core.config import CUSTOM_BACKBONE, TrainConfig
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.plan import make_plan
from ptarl_core.tables.reader import load_for_training
from ptarl_core.tables.schema import TableInfo

_CELLS_CHECKED = 2_000_000


class Jobs:
    def __init__(self, database: Database, dispatcher: Dispatcher) -> None:
        self._database, self._dispatcher = database, dispatcher

    def submit(self, dataset_ref: str, config: TrainConfig, name: str | None, device: str) -> Job:
        """Makes the very plan that the worker will, so that what it would refuse is refused now."""
        if config.backbone == CUSTOM_BACKBONE:
            raise InvalidRequestError("A custom backbone is code, and only ptarl_core can run it.")
        dataset = datasets.get_by_id_or_name(self._database, dataset_ref)
        info, options = TableInfo(**dataset.info), ReadOptions(**dataset.options)
        is_small = info.n_rows * len(info.columns) <= _CELLS_CHECKED
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            table = load_for_training(file, info, options, config, features=is_small)
        plan = make_plan(table, config, config.seed)
        config.check_target(plan.target)
        job = jobs.create(
            self._database,
            kind="train",
            dataset_id=dataset.id,
            name=name,
            device=device,
            config=config.model_dump(mode="json"),
            task=plan.target.task,
            warnings=plan.warnings,
        )
        self._dispatcher.wake()
        return job

    def warnings(self, job: Job) -> list[str]:
        """The job's own, and while it waits, whether any worker could take it."""
        if job.status != "queued" or able_workers(job.device, workers.live(self._database)):
            return job.warnings
        needed = "worker with a GPU" if job.device == "cuda" else "worker"
        return [*job.warnings, f"No live {needed} can take this job yet. See GET /v1/workers."]

    def get(self, job_id: str) -> Job:
        return jobs.get(self._database, job_id)

    def page(self, limit: int, cursor: int | None, status: Status | None) -> Page[Job]:
        return jobs.page(self._database, limit, cursor, status)

    def epochs(self, job_id: str, start: int = 0) -> list[Epoch]:
        return jobs.epochs(self._database, job_id, start)

    def cancel(self, job_id: str) -> Job:
        return jobs.cancel(self._database, job_id)

    def remove(self, job_id: str) -> None:
        jobs.remove(self._database, job_id)
