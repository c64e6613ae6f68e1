"""What a running job has at hand."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from app.errors import TooLargeError
from app.settings import Settings
from app.store import blobs, datasets, models
from app.store.attempts import Attempt
from ptarl_core.config import TrainConfig
from ptarl_core.model import Model
from ptarl_core.preprocessing import load_for_training
from ptarl_core.tables import ReadOptions, Table, TableInfo, polled_by
from worker.capacity import require_room
from worker.heartbeat import Heartbeat
from worker.retry import with_retry

Store = Callable[[], None]
"""The step that stores a job's result."""


@dataclass(frozen=True)
class JobContext:
    attempt: Attempt
    heartbeat: Heartbeat
    settings: Settings
    device: str
    resources: ExitStack
    """Closed once the result is stored."""

    def read_blob(self, blob_id: str) -> bytes:
        return with_retry(lambda: blobs.read_blob(self.attempt.database, blob_id))

    def model(self, model_id: str) -> Model:
        row = with_retry(lambda: models.get(self.attempt.database, model_id))
        return Model.from_bytes(self.read_blob(row.blob_id))

    def checkpoint(self) -> bytes | None:
        blob_id = self.attempt.job.checkpoint_blob_id
        return self.read_blob(blob_id) if blob_id else None

    def open_dataset(self) -> tuple[IO[bytes], TableInfo, ReadOptions]:
        database, dataset_id = self.attempt.database, self.attempt.job.dataset_id
        dataset = with_retry(lambda: datasets.get(database, dataset_id))
        file = self.resources.enter_context(blobs.open_blob(database, dataset.blob_id, with_retry))
        return file, TableInfo(**dataset.info), ReadOptions(**dataset.options)

    def table(self, config: TrainConfig) -> Table:
        file, info, options = self.open_dataset()
        require_room(config, info)
        with polled_by(self.heartbeat.poll):
            return load_for_training(file, info, options, config, features=True)

    def storing(self, model: Model, more: dict[str, Any]) -> Store:
        data, most = model.to_bytes(), self.settings.max_model_bytes
        if len(data) > most:
            raise TooLargeError(
                f"The model takes {len(data)} bytes, over the limit of {most} (max_model_bytes). "
                "Ask for a smaller one: fewer or shallower trees, or a narrower network."
            )
        return partial(self.attempt.succeed, data, model.card.model_dump(mode="json"), more)
