"""Free text as features."""

import re
from functools import cache

import numpy as np
import pytest

from ptarl_core.errors import ConfigError, NotSupportedError, PTaRLError
from ptarl_core.insight import (
    Explainer,
    explain,
    find_neighbours,
    measure_drift,
    sweep_column,
    verify,
)
from ptarl_core.model import Extras, Model, expected_of, to_onnx
from ptarl_core.preprocessing.text import terms_of
from ptarl_core.tables import rows_from_json
from ptarl_core.training.run import fit, train
from tests.toys import NARROW, as_csv, prepare

MOODS = {
    "angry": ["refund", "broken", "not good"],
    "calm": ["thanks", "lovely", "good"],
    "odd": ["moose"],
}
QUICK = {"params": NARROW | {"n_folds": 2, "learning_rate": 0.02}, "max_epochs": 4}


def comments(task="binary", n_rows=400, seed=0, has_signal=True):
    rng = np.random.default_rng(seed)
    moods = rng.choice(list(MOODS)[: 3 if task == "multiclass" else 2], n_rows)
    texts = [
        " ".join([*(f"w{k}" for k in rng.integers(300, size=8)), rng.choice(MOODS[mood])])
        for mood in moods
    ]
    texts[5] = ""
    y = (moods == "angry") + rng.normal(0, 0.1, n_rows) if task == "regression" else moods
    y = y if has_signal else rng.permutation(y)
    return as_csv({"age": rng.integers(18, 80, n_rows), "comment": texts, "y": y})


@cache
def trained():
    model = train(*prepare(comments(), text_columns=["comment"], **QUICK), device="cpu")
    return Model.from_bytes(model.to_bytes())


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("options", [{"algorithm": "linear"}, {"algorithm": "cart", "refit": True}])
def test_the_words_are_learned_from(task, options):
    model = train(*prepare(comments(task, 800), text_columns=["comment"], **options))
    verify(model := Model.from_bytes(model.to_bytes()))
    fresh = prepare(comments(task, seed=1), text_columns=["comment"])[0]
    found, y = model.predictor.predict(fresh).values, fresh.values["y"]
    if task == "regression":
        assert np.corrcoef(found, y)[0, 1] > 0.85
    else:
        assert np.mean(np.array(model.card.classes)[found] == np.array(y.labels)[y.codes]) > 0.9


def test_texts_with_no_signal_show_none():
    content = comments(n_rows=1000, has_signal=False)
    card = fit(*prepare(content, text_columns=["comment"], **QUICK), device="cpu").model.card
    assert card.metrics.test["roc_auc"] == pytest.approx(0.5, abs=0.09)


def test_idle_text_is_left_out_and_the_warning_says_how_to_use_it():
    card = fit(*prepare(comments(has_signal=False), algorithm="linear")).model.card
    assert any("left out: 'comment'" in w and "`text_columns`" in w for w in card.warnings)


def test_a_text_is_one_column_of_an_explanation_and_names_its_words():
    model = trained()
    assert model.card.metrics.test["roc_auc"] > 0.95
    cells = [{"age": 30, "comment": "It came BROKEN, w3."}, {"age": 30, "comment": None}]
    rows = rows_from_json(cells, expected_of(model.predictor, Extras()))
    (told, empty), warnings = explain(Explainer(model), rows, Extras())
    assert (told.prediction, warnings) == ("angry", [])
    assert [part.name for part in told.features] == ["comment", "age"]
    assert told.features[0].words[0].text == "broken" and told.features[0].words[0].score > 0
    assert [part.words for part in empty.features if part.name == "comment"] == [[]]
    assert any(re.match('comment more like ".*broken', x) for x in model.predictor.prototype_names)


def test_what_else_is_asked_of_such_a_model():
    verify(model := trained())
    fresh = prepare(comments(seed=1), text_columns=["comment"])[0]
    assert not measure_drift(model.predictor, model.reference, fresh).drifted
    assert find_neighbours(model, fresh.take(slice(3)), [fresh], 1).positions.ravel().tolist() == [
        0,
        1,
        2,
    ]
    rows = rows_from_json([{"age": 30, "comment": "good"}], expected_of(model.predictor, Extras()))
    with pytest.raises(PTaRLError, match="free text"):
        sweep_column(model.predictor, model.reference, rows, "comment", Extras())
    with pytest.raises(NotSupportedError, match="words of 'comment'"):
        to_onnx(model.predictor)


def test_words_that_never_recur_are_refused():
    content = as_csv({"comment": [f"only{i}" for i in range(40)], "y": np.arange(40) % 2})
    with pytest.raises(ConfigError, match="No word of column 'comment'"):
        fit(*prepare(content, text_columns=["comment"], algorithm="linear"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Très ＢＯＮ!", ["très", "bon", "!"]),
        ("很好ok", ["很", "好", "ok"]),
        ("बहुत अच्छा", ["बहुत", "अच्छा"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert [term for term in terms_of(text) if " " not in term] == words
