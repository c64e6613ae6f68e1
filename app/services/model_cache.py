"""Models held in memory, so that a prediction touches no database.

A thread of its own looks up what the refs in use stand for. It loads a ref's new model before
the ref is moved to it, so a moved alias makes no request wait or fail.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from app.errors import DatabaseUnavailableError, NotFoundError
from app.periodic import Periodic
from app.services.batching import Batcher
from app.services.telemetry import Telemetry
from app.store import blobs, models
from app.store.database import Database
from app.store.tables import Model as ModelRow
from ptarl_core.model import Model

T = TypeVar("T")

_REFRESH_S = 1.0
_IN_USE_S = 30.0
_PATIENCE_S = 2.0  # for the database, when there is an older answer to fall back on
_MEMORY_OVER_FILE = 2  # the stored weights, and the runtime's own arrangement of them


@dataclass
class LoadedModel:
    id: str
    name: str | None
    version: int | None
    model: Model
    batcher: Batcher
    n_bytes: int
    used_at: float = field(default_factory=time.monotonic)


@dataclass
class _Ref:
    model_id: str
    is_current: bool
    used_at: float


class ModelCache(Periodic):
    """The least recently used go first."""

    def __init__(self, database: Database, max_bytes: int, telemetry: Telemetry) -> None:
        super().__init__("model cache", _REFRESH_S, self._refresh)
        self._database, self._max_bytes, self._telemetry = database, max_bytes, telemetry
        self._models: dict[str, LoadedModel] = {}
        self._refs: dict[str, _Ref] = {}
        self._n_changes = 0
        self._lock = threading.Lock()
        self._under_way: dict[Any, Future[Any]] = {}

    def __len__(self) -> int:
        return len(self._models)

    def at_hand(self, ref: str) -> LoadedModel | None:
        known = self._refs.get(ref)
        if known and known.is_current and (loaded := self._models.get(known.model_id)):
            known.used_at = loaded.used_at = time.monotonic()
            return loaded
        return None

    async def get(self, ref: str) -> LoadedModel:
        if loaded := self.at_hand(ref):
            return loaded
        known = self._refs.get(ref)
        older = self._models.get(known.model_id if known else ref)
        looking = asyncio.wrap_future(self._look_up_once(ref))
        try:
            return await asyncio.wait_for(looking, _PATIENCE_S if older else None)
        except (DatabaseUnavailableError, TimeoutError):
            if older is None:
                raise
        self._refs[ref] = _Ref(older.id, True, time.monotonic())
        return older

    def forget_refs(self, name: str | None = None) -> None:
        """After this process has changed, or heard of a change in, what refs stand for."""
        with self._lock:
            self._n_changes += 1
            for ref, known in self._refs.copy().items():
                known.is_current &= name is not None and ref != name

    def _refresh(self) -> None:
        for ref, known in self._refs.copy().items():
            if known.model_id not in self._models:
                self._refs.pop(ref, None)
            elif time.monotonic() - known.used_at > _IN_USE_S:
                known.is_current = False
            else:
                self._look_up_once(ref)

    def _look_up_once(self, ref: str) -> Future[LoadedModel]:
        n_changes = self._n_changes
        return self._once((ref, n_changes), lambda: self._look_up(ref, n_changes))

    def _once(self, key: Any, work: Callable[[], T]) -> Future[T]:
        """However many ask, it is done once, on a thread that no request is waiting to use."""

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                del self._under_way[key]
                future.set_exception(error)
            else:
                del self._under_way[key]
                future.set_result(result)

        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # so that one who stops waiting cancels no other
        if (shared := self._under_way.setdefault(key, future)) is future:
            threading.Thread(target=run, name="loader", daemon=True).start()
        return shared

    def _look_up(self, ref: str, n_changes: int) -> LoadedModel:
        try:
            row = models.get(self._database, ref)
            loaded = (
                self._models.get(row.id) or self._once(row.id, lambda: self._load(row)).result()
            )
        except NotFoundError:
            self._refs.pop(ref, None)
            raise
        with self._lock:
            known = self._refs.get(ref)
            if n_changes == self._n_changes:
                is_refresh = known is not None and known.is_current
                used_at = known.used_at if known and is_refresh else time.monotonic()
                self._refs[ref] = _Ref(row.id, True, used_at)
        return loaded

    def _load(self, row: ModelRow) -> LoadedModel:
        if loaded := self._models.get(row.id):
            return loaded
        model = Model.from_bytes(blobs.read_blob(self._database, row.blob_id))
        size = _MEMORY_OVER_FILE * row.n_bytes
        loaded = LoadedModel(row.id, row.name, row.version, model, Batcher(model.predictor), size)
        with self._lock:
            held = self._models
            while held and sum(r.n_bytes for r in held.values()) + size > self._max_bytes:
                del held[min(held.values(), key=lambda r: r.used_at).id]
                self._telemetry.evictions.inc()
            held[row.id] = loaded
            self._telemetry.loads.inc()
            self._telemetry.cached_models.set(len(held))
            self._telemetry.cached_bytes.set(sum(r.n_bytes for r in held.values()))
        return loaded
