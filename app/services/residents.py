"""Models held in memory, so that a prediction seldom touches the database."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from app.errors import DatabaseUnavailableError, NotFoundError
from app.store import blobs, models
from app.store.database import Database
from ptarl_core.artifact import Model

_FRESH_S = 1.0


@dataclass(frozen=True)
class Resident:
    id: str
    model: Model
    n_bytes: int


class Residents:
    """The least recently used go first. What a `ref` stands for is looked up once a second."""

    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database, self._max_bytes = database, max_bytes
        self._models: OrderedDict[str, Resident] = OrderedDict()
        self._refs: dict[str, tuple[str, float]] = {}
        self._changing, self._loading = threading.Lock(), threading.Lock()

    def __len__(self) -> int:
        return len(self._models)

    def get(self, ref: str) -> Resident:
        model_id, checked_at = self._refs.get(ref, (ref, float("-inf")))
        resident = self._touch(model_id)
        if resident and time.monotonic() - checked_at < _FRESH_S:
            return resident
        try:
            resident = self._look_up(ref)
        except NotFoundError:
            self._refs.pop(ref, None)
            raise
        except DatabaseUnavailableError:
            if resident is None:
                raise
        self._refs[ref] = resident.id, time.monotonic()
        return resident

    def forget_refs(self) -> None:
        """After this process has changed what refs stand for."""
        self._refs = {
            ref: (model_id, float("-inf")) for ref, (model_id, _) in self._refs.copy().items()
        }

    def _look_up(self, ref: str) -> Resident:
        row = models.get(self._database, ref)
        if resident := self._touch(row.id):
            return resident
        with self._loading:
            if resident := self._touch(row.id):
                return resident
            model = Model.from_bytes(blobs.read_blob(self._database, row.blob_id))
            return self._admit(Resident(row.id, model, row.n_bytes))

    def _touch(self, model_id: str) -> Resident | None:
        with self._changing:
            if model_id in self._models:
                self._models.move_to_end(model_id)
            return self._models.get(model_id)

    def _admit(self, resident: Resident) -> Resident:
        with self._changing:
            held = self._models
            while (
                held and sum(r.n_bytes for r in held.values()) + resident.n_bytes > self._max_bytes
            ):
                held.popitem(last=False)
            held[resident.id] = resident
        return resident
