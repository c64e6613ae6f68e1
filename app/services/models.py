import hashlib
from collections.abc import Callable
from typing import Any

from app.errors import (
    ConflictError,
    DamagedBlobError,
    IncompatibleModelError,
    InvalidRequestError,
    NotFoundError,
)
from app.services.serving.model_cache import ModelCache
from app.store import aliases, blobs, datasets, models
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.tables import Document, ModelRow
from ptarl_core.base import Metric
from ptarl_core.errors import ModelFileError, NotSupportedError
from ptarl_core.insight import (
    Answered,
    Comparison,
    answer_labelled,
    comparable_metric,
    compare,
    verify,
)
from ptarl_core.model import Change, Model, differences
from ptarl_core.tables import RowSpec, TableInfo, join_tables, poll, stored_batches

MAX_TAGS = 100
_MOST_COMPARED_CELLS = 20_000_000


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
        self,
        ref: str,
        alias: str,
        if_model_id: str | None,
        *,
        force: bool = False,
        strict: bool = False,
        reason: str | None = None,
    ) -> tuple[ModelRow, list[str]]:
        """With what the alias's callers will meet. Models are too slow to load in a transaction."""
        new = models.get(self._database, ref)
        while True:
            old = aliases.holder(self._database, new, alias, if_model_id)
            found = self._differences(old, new) if old and old.id != new.id else []
            if not force and (refused := [d.text for d in found if strict or d.breaks_callers]):
                remedy = "give `force=true`" + " in place of `strict`" * strict
                raise IncompatibleModelError(f"{' '.join(refused)} To move it even so, {remedy}.")
            if aliases.move(self._database, new.id, alias, old, reason):
                self._model_cache.forget_refs()
                return new, [difference.text for difference in found]

    def roll_back(
        self, ref: str, alias: str, if_model_id: str | None, reason: str | None = None
    ) -> tuple[ModelRow, list[str]]:
        """No difference stops it: its callers have had that version before."""
        old, new = aliases.earlier(self._database, ref, alias, if_model_id)
        found = self._differences(old, new)
        if not aliases.move(self._database, new.id, alias, old, reason, is_rollback=True):
            raise ConflictError(f"{new.name}@{alias} has just been moved. Look again.")
        self._model_cache.forget_refs()
        return new, [difference.text for difference in found]

    def remove_alias(
        self, ref: str, alias: str, if_model_id: str | None, reason: str | None = None
    ) -> None:
        name = models.get(self._database, ref).name
        aliases.remove(self._database, ref, alias, if_model_id, reason)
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

    def breaking_changes(self, challenger: str, champion: str) -> list[str]:
        rows = (models.get(self._database, ref) for ref in (champion, challenger))
        return [change.text for change in self._differences(*rows) if change.breaks_callers]

    def compare(self, challenger: str, champion: str, metric: Metric | None = None) -> Comparison:
        """On the challenger's own dataset, or as many of its last rows as memory may hold."""
        rows = [models.get(self._database, ref) for ref in (challenger, champion)]
        if rows[0].dataset_id is None:
            raise NotSupportedError("This model was imported, so it has no dataset of its own.")
        dataset = datasets.get(self._database, rows[0].dataset_id)
        one, two = (self._model_cache.load(row.id).model for row in rows)
        metric = comparable_metric(one.predictor.spec, two.predictor.spec, metric)
        info = TableInfo(**dataset.info)
        width = max(len(info.columns), one.predictor.spec.target.n_outputs)

        def answer(model: Model) -> Answered:
            spec, parts, n_left = model.predictor.spec, [], info.n_rows
            target, most = spec.label_column, _MOST_COMPARED_CELLS // width
            weights = next((c for c in spec.columns if c.name == spec.config.weight_column), None)
            wanted = [*model.predictor.features, target]
            asked = RowSpec(spec.columns, wanted, target=target.name, optional=weights)
            with blobs.open_blob(self._database, dataset.blob_id) as file:
                for part in stored_batches(file, info, asked):
                    parts += [part.table] if (n_left := n_left - part.table.n_rows) < most else []
            return answer_labelled(model.predictor, join_tables(parts), lambda _: poll())

        return compare(answer(one), answer(two), metric, (one, two))

    def _differences(self, old: ModelRow, new: ModelRow) -> list[Change]:
        after = self._model_cache.load(new.id).model
        try:
            before = self._model_cache.load(old.id).model
        except (DamagedBlobError, ModelFileError, NotFoundError):
            return []  # it serves no caller
        newer = "the new model" if new.version is None else f"version {new.version}"
        subject = f"Unlike version {old.version}, {newer}"
        return [d._replace(text=f"{subject} {d.text}") for d in differences(before, after)]

    def _add(self, once: Once | None, make: Callable[[], ModelRow]) -> ModelRow:
        row = make_once(self._database, once, ModelRow, make)
        self._model_cache.forget_refs()
        return row
