"""A model's copy at another threshold, as the next version of a name."""

from app.services.serving.held_out import open_held_out
from app.services.serving.model_cache import LoadedModel
from app.settings import Settings
from app.store import models
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.tables import ModelRow
from ptarl_core.insight import with_threshold


def version_at_threshold(
    database: Database,
    settings: Settings,
    loaded: LoadedModel,
    name: str,
    threshold: float,
    key: str | None,
) -> ModelRow:
    """It needs the model's dataset, to score the copy."""
    once = Once.of(key, "register", loaded.id, name, threshold)

    def make() -> ModelRow:
        table = open_held_out(database, settings, loaded, "validation").table
        model = with_threshold(loaded.model, table, threshold)
        card, source = model.card.model_dump(mode="json"), models.get(database, loaded.id)
        return models.create(database, model.to_bytes(), card, name, once, source)

    return make_once(database, once, ModelRow, make)
