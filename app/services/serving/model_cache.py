"""Models held in memory, so that a prediction touches no database.

A thread of its own looks up what the refs in use stand for. It loads a ref's new model before
the ref is moved to it, so an alias that another process moves makes no request wait or fail.
"""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from app.errors import DatabaseUnavailableError, NotFoundError
from app.explainers import explainer_of
from app.memory import release_memory
from app.periodic import Periodic
from app.services.runtime.batching import Batcher
from app.services.runtime.single_flight import SingleFlight
from app.services.telemetry import Telemetry
from app.store import actors, blobs, lookup, models
from app.store.actors import Actor
from app.store.database import Database
from app.store.tables import ModelRow
from ptarl_core.insight import Explainer
from ptarl_core.model import Model
from ptarl_core.monitoring import Baseline

_REFRESH_S = 1.0
_IN_USE_S = 30.0
_PATIENCE_S = 2.0  # for the database, when there is an older answer to fall back on
_MOST_LOOKUPS = 256  # each has a thread, and a frozen database keeps it
_MEMORY_OVER_FILE = 5  # the stored arrays, their graph, and the runtime's own copies of both


@dataclass
class LoadedModel:
    id: str
    project: str
    name: str | None
    version: int | None
    model: Model
    batcher: Batcher
    explainer: Explainer
    n_bytes: int
    used_at: float = field(default_factory=time.monotonic)

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.of(self.model)

    @cached_property
    def n_outputs(self) -> int:
        """The numbers that it works out for each row."""
        predictor = self.model.predictor
        return predictor.spec.target.n_outputs + len(predictor.prototype_names)


_Key = tuple[str | None, str]
"""A project, and a ref in it."""


def _key(ref: str) -> _Key:
    return actors.current().project, ref


@dataclass
class _Ref:
    model_id: str
    is_current: bool
    used_at: float
    has_moved: bool = False
    """Whether the database has named another model, which is being loaded."""


class ModelCache(Periodic):
    """The least recently used go first."""

    def __init__(self, database: Database, max_bytes: int, telemetry: Telemetry) -> None:
        super().__init__("model cache", _REFRESH_S, self._refresh)
        self._database, self._max_bytes, self._telemetry = database, max_bytes, telemetry
        self._models: dict[str, LoadedModel] = {}
        self._refs: dict[_Key, _Ref] = {}
        self._n_changes = 0
        self._lock = threading.Lock()
        self._deleted: set[str] = set()
        """Ids, so that a load that was under way cannot bring one back."""
        self._loaders = SingleFlight("loader")

    def __len__(self) -> int:
        return len(self._models)

    def at_hand(self, ref: str) -> LoadedModel | None:
        known = self._refs.get(_key(ref))
        if known and known.is_current and (loaded := self._models.get(known.model_id)):
            known.used_at = loaded.used_at = time.monotonic()
            return loaded
        return None

    async def get(self, ref: str) -> LoadedModel:
        if loaded := self.at_hand(ref):
            return loaded
        known = self._refs.get(key := _key(ref))
        older = self._models.get(known.model_id if known else ref)
        if older and older.project != actors.project():
            older = None
        try:
            if len(self._loaders) >= _MOST_LOOKUPS:
                raise DatabaseUnavailableError(
                    "The database has not answered the requests for other models. Try again."
                )
            looking = asyncio.wrap_future(self._look_up_once(key))
            with suppress(TimeoutError):
                return await asyncio.wait_for(
                    asyncio.shield(looking), _PATIENCE_S if older else None
                )
            if known and known.has_moved:  # a slow load is no reason to answer with another model
                return await looking
            looking.cancel()
        except DatabaseUnavailableError:
            if older is None:
                raise
        with self._lock:
            if older and older.id not in self._deleted and (known is None or key in self._refs):
                self._refs[key] = _Ref(older.id, True, time.monotonic())
                return older
        return await self.get(ref)

    def load(self, model_id: str) -> LoadedModel:
        """For a thread that may wait."""
        return self._look_up_once(_key(model_id)).result()

    def forget_refs(self, name: str | None = None) -> None:
        """After this process has changed, or heard of a change in, what refs stand for."""
        with self._lock:
            self._n_changes += 1
            for (project, ref), known in self._refs.copy().items():
                if actors.current().project in (project, None) and name in (ref, None):
                    known.is_current = False

    def drop(self, model_id: str) -> None:
        """A deleted model must not be fallen back on while the database is away."""
        with self._lock:
            self._n_changes += 1
            self._deleted.add(model_id)
            self._models.pop(model_id, None)
            self._count()

    def drop_ref(self, ref: str) -> None:
        with self._lock:
            self._n_changes += 1
            self._refs.pop(_key(ref), None)

    def _refresh(self) -> None:
        self._refresh_refs()
        self._drop_deleted()

    def _drop_deleted(self) -> None:
        """Another process may have deleted one that no ref in use stands for."""
        if held := list(self._models):
            for model_id in set(held) - models.existing(self._database, held):
                self.drop(model_id)

    def _refresh_refs(self) -> None:
        for key, known in self._refs.copy().items():
            if known.model_id not in self._models:
                self._refs.pop(key, None)
            elif time.monotonic() - known.used_at > _IN_USE_S:
                known.is_current = False
            else:
                self._look_up_once(key)

    def _look_up_once(self, key: _Key) -> Future[LoadedModel]:
        n_changes = self._n_changes
        return self._loaders.submit((key, n_changes), lambda: self._look_up(key, n_changes))

    def _look_up(self, key: _Key, n_changes: int) -> LoadedModel:
        project, ref = key
        try:
            with actors.acting(Actor("model cache", project)):
                row = models.get(self._database, ref)
            if known := self._refs.get(key):
                known.has_moved = known.model_id != row.id
            loaded = (
                self._models.get(row.id)
                or self._loaders.submit(row.id, lambda: self._load(row)).result()
            )
        except NotFoundError:
            self._refs.pop(key, None)
            raise
        with self._lock:
            known = self._refs.get(key)
            if n_changes == self._n_changes:
                is_refresh = known is not None and known.is_current
                used_at = known.used_at if known and is_refresh else time.monotonic()
                self._refs[key] = _Ref(row.id, True, used_at)
        return loaded

    def _load(self, row: ModelRow) -> LoadedModel:
        if loaded := self._models.get(row.id):
            return loaded
        model = Model.from_bytes(blobs.read_blob(self._database, row.blob_id))
        size = _MEMORY_OVER_FILE * row.n_bytes
        parts = model, Batcher(model.predictor), explainer_of(self._database, row.id, model)
        loaded = LoadedModel(row.id, row.project, row.name, row.version, *parts, size)
        with self._lock:
            if row.id in self._deleted:
                raise lookup.not_found(ModelRow, row.id)
            held = self._models
            while held and sum(r.n_bytes for r in held.values()) + size > self._max_bytes:
                del held[min(held.values(), key=lambda r: r.used_at).id]
                self._telemetry.evictions.inc()
            held[row.id] = loaded
            self._telemetry.loads.inc()
            self._count()
        release_memory()  # building a graph takes several times what it keeps
        return loaded

    def _count(self) -> None:
        self._telemetry.cached_models.set(len(self._models))
        self._telemetry.cached_bytes.set(sum(r.n_bytes for r in self._models.values()))
