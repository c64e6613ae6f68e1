import asyncio
import time
from contextlib import closing

import pytest

from app.errors import NotFoundError
from app.services.serving import model_cache as caching
from app.services.serving.model_cache import ModelCache
from app.services.telemetry import Telemetry
from app.store import models
from app.store.database import Database
from app.store.migrate import migrate
from ptarl_core.training.run import train
from tests.toys import json_rows, prepare, toy_csv


@pytest.fixture
def stored(tmp_path):
    model = train(*prepare(toy_csv("regression"), algorithm="linear"))
    with closing(Database(f"sqlite:///{tmp_path}/db")) as database:
        migrate(database)
        rows = [
            models.create(database, model.to_bytes(), model.card.model_dump(mode="json"), name)
            for name in "abc"
        ]
        telemetry = Telemetry(database)
        yield ModelCache(database, 12 * rows[0].n_bytes, telemetry), telemetry


def test_a_model_is_loaded_once_and_the_least_used_makes_room(stored):
    model_cache, telemetry = stored

    async def use():
        crowd = await asyncio.gather(*(model_cache.get(ref) for ref in ["a", "a:1"] * 20))
        assert len(set(map(id, crowd))) == 1
        for ref in "bac":
            await model_cache.get(ref)
        with pytest.raises(NotFoundError):
            await model_cache.get("d")

    asyncio.run(use())
    assert [bool(model_cache.at_hand(ref)) for ref in "abc"] == [True, False, True]
    assert b"ptarl_model_cache_loads_total 3.0" in telemetry.exposition()


@pytest.mark.parametrize(("slow", "version"), [("load", 2), ("database", 1)])
def test_only_a_silent_database_lets_a_moved_name_answer_with_its_older_model(
    stored, monkeypatch, slow, version
):
    model_cache = stored[0]
    first = asyncio.run(model_cache.get("a")).model
    models.create(model_cache._database, first.to_bytes(), first.card.model_dump(mode="json"), "a")
    model_cache.forget_refs()
    owner, name = (caching.Model, "from_bytes") if slow == "load" else (models, "get")
    quick = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: time.sleep(1) or quick(*given))
    monkeypatch.setattr(caching, "_PATIENCE_S", 0.5)
    assert asyncio.run(model_cache.get("a")).version == version
    assert model_cache.load("a").version == 2


def test_requests_that_wait_together_are_one_batch_and_a_lone_one_waits_for_none(
    stored, monkeypatch
):
    async def use():
        loaded, sizes = await stored[0].get("a"), []
        predictor, batcher = loaded.model.predictor, loaded.batcher
        predict = predictor.predict_encoded
        monkeypatch.setattr(
            predictor, "predict_encoded", lambda x: sizes.append(len(x)) or predict(x)
        )
        cells = [
            predictor.encoder.read([row], predictor.features)
            for row in json_rows(toy_csv("regression"))[:5]
        ]
        together = await asyncio.gather(*(batcher.predict(row) for row in cells))
        alone = [await batcher.predict(row) for row in cells]
        assert sizes == [5, 1, 1, 1, 1, 1]
        assert [p.values.item() for p in together] == [p.values.item() for p in alone]

    asyncio.run(use())
