"""A file that holds no held-out rows has them found by the split of its time."""

import gzip
import pickle
from pathlib import Path

import pytest

from ptarl_core.insight import answer_held_out
from ptarl_core.model import Model
from tests.released.make_splits import OPTIONS, table_of

FILES = pickle.loads(gzip.decompress((Path(__file__).parent / "5" / "splits.gz").read_bytes()))


@pytest.mark.parametrize("name", OPTIONS)
def test_its_held_out_rows_give_its_scores(name):
    model, table = Model.from_bytes(FILES[name]), table_of(name)[0]
    parts = model.held_out_of(table).parts
    assert set(parts) == {"validation"} | ({"test"} if model.card.metrics.test else set())
    for part, held in parts.items():
        found = answer_held_out(model.predictor, table, held).scored.metrics()
        assert found == pytest.approx(dict(model.card.metrics)[part], rel=1e-5, abs=1e-6)
