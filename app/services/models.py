import hashlib
from collections.abc import Callable, Iterator

from app.services.model_cache import ModelCache
from app.store import blobs, models
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.lookup import Page
from app.store.tables import Model as ModelRow
from ptarl_core.insight import verify
from ptarl_core.model import Model


class Models:
    def __init__(self, database: Database, model_cache: ModelCache) -> None:
        self._database, self._model_cache = database, model_cache

    def get(self, ref: str) -> ModelRow:
        return models.get(self._database, ref)

    def page(self, limit: int, cursor: int | None, name: str | None) -> Page[ModelRow]:
        return models.page(self._database, limit, cursor, name)

    def aliases(self, rows: list[ModelRow]) -> dict[str, list[str]]:
        return models.aliases(self._database, [row.id for row in rows])

    def download(self, ref: str) -> tuple[ModelRow, Iterator[bytes]]:
        row = self.get(ref)
        return row, blobs.chunks(self._database, row.blob_id)

    def import_file(self, data: bytes, name: str | None, key: str | None) -> ModelRow:
        once = Once.of(key, "import", name, hashlib.sha256(data).hexdigest())
        verify(model := Model.from_bytes(data))
        card = model.card.model_dump(mode="json")
        return self._add(once, lambda: models.create(self._database, data, card, name, once))

    def register(self, ref: str, name: str, key: str | None) -> ModelRow:
        once = Once.of(key, "register", ref, name)
        return self._add(once, lambda: models.copy(self._database, ref, name, once))

    def remove(self, ref: str) -> None:
        row = self.get(ref)
        models.remove(self._database, row.id)
        self._model_cache.drop(row.id)

    def set_alias(self, ref: str, alias: str) -> ModelRow:
        row = models.set_alias(self._database, ref, alias)
        self._model_cache.forget_refs()
        return row

    def remove_alias(self, ref: str, alias: str) -> None:
        name = self.get(ref).name
        models.remove_alias(self._database, ref, alias)
        self._model_cache.drop_ref(f"{name}@{alias}")

    def _add(self, once: Once | None, make: Callable[[], ModelRow]) -> ModelRow:
        row = make_once(self._database, once, ModelRow, make)
        self._model_cache.forget_refs()
        return row
