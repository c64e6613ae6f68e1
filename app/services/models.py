import hashlib
from collections.abc import Callable
from typing import Any

from app.errors import DamagedBlobError, IncompatibleModelError, InvalidRequestError, NotFoundError
from app.services.serving.model_cache import ModelCache
from app.store import aliases, models
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.tables import Document, ModelRow
from ptarl_core.errors import ModelFileError
from ptarl_core.insight import verify
from ptarl_core.model import Change, Model, differences

MAX_TAGS = 100


class Models:
    def __init__(self, database: Database, model_cache: ModelCache) -> None:
        self._database, self._model_cache = database, model_cache

    def import_file(self, data: bytes, name: str | None, key: str | None) -> ModelRow:
        once = Once.of(key, "import", name, hashlib.sha256(data).hexdigest())
        verify(model := Model.from_bytes(data))
        card = model.card.model_dump(mode="json")
        return self._add(once, lambda: models.create(self._database, data, card, name, once))

    def register(self, ref: str, name: str, key: str | None) -> ModelRow:
        once = Once.of(key, "register", ref, name)
        return self._add(once, lambda: models.copy(self._database, ref, name, once))

    def remove(self, ref: str) -> None:
        row = models.get(self._database, ref)
        models.remove(self._database, row.id)
        self._model_cache.drop(row.id)

    def annotate(self, ref: str, changes: dict[str, Any]) -> ModelRow:
        def changed(notes: Document) -> Document:
            merged = notes.get("tags", {}) | changes.get("tags", {})
            tags = {key: value for key, value in merged.items() if value is not None}
            if len(tags) > MAX_TAGS:
                raise InvalidRequestError(f"A model has {MAX_TAGS} tags at most. Set some to null.")
            return notes | changes | {"tags": tags}

        return models.annotate(self._database, ref, changed)

    def set_alias(
        self, ref: str, alias: str, if_model_id: str | None, *, force: bool, strict: bool
    ) -> tuple[ModelRow, list[str]]:
        """With what the alias's callers will meet. Models are too slow to load in a transaction."""
        new = models.get(self._database, ref)
        while True:
            old = aliases.holder(self._database, new, alias, if_model_id)
            found = self._differences(old, new) if old and old.id != new.id else []
            if not force and (refused := [d.text for d in found if strict or d.breaks_callers]):
                remedy = "give `force=true`" + " in place of `strict`" * strict
                raise IncompatibleModelError(f"{' '.join(refused)} To move it even so, {remedy}.")
            if aliases.move(self._database, new.id, alias, old):
                self._model_cache.forget_refs()
                return new, [difference.text for difference in found]

    def remove_alias(self, ref: str, alias: str, if_model_id: str | None) -> None:
        name = models.get(self._database, ref).name
        aliases.remove(self._database, ref, alias, if_model_id)
        self._model_cache.drop_ref(f"{name}@{alias}")

    def settings_of(self, ref: str) -> Document:
        """As its job was given them, so that the recipe chooses the rest anew; else as resolved."""
        row = models.get(self._database, ref)
        if row.card["algorithm"] == "blend":
            raise InvalidRequestError("`settings_from`: a blend has none. Name one of its members.")
        if (job := models.maker(self._database, row)) is None:
            return {name: value for name, value in row.card["config"].items() if value is not None}
        tuned = (job.result or {}).get("params") or {}
        return job.config | {"params": job.config["params"] | tuned}

    def _differences(self, old: ModelRow, new: ModelRow) -> list[Change]:
        after = self._model_cache.load(new.id).model
        try:
            before = self._model_cache.load(old.id).model
        except (DamagedBlobError, ModelFileError, NotFoundError):
            return []  # it serves no caller
        subject = f"Unlike version {old.version}, version {new.version}"
        return [d._replace(text=f"{subject} {d.text}") for d in differences(before, after)]

    def _add(self, once: Once | None, make: Callable[[], ModelRow]) -> ModelRow:
        row = make_once(self._database, once, ModelRow, make)
        self._model_cache.forget_refs()
        return row
