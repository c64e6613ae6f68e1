"""Fits the models of a table's text columns, and scores the table's own texts with them."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ptarl_core.errors import ConfigError, quote
from ptarl_core.preprocessing.plan import DataConfig, Plan
from ptarl_core.preprocessing.splits import deal
from ptarl_core.preprocessing.text import ScoredTexts, TextModel, Vocabulary, terms_of
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Categories, Floats, Indices, Table

_MAX_TERMS = 100_000
_MAX_WEIGHTS = 1_500_000
_MAX_SCORES = 32
_MAX_CHARACTERS = 30_000_000  # of the texts that are learned from
_COUNTED_CHARACTERS = 5_000_000  # of those whose terms are counted, which takes more memory
_PENALTY = 1.5
_N_PARTS = 10


def with_scored_texts(table: Table, plan: Plan, config: DataConfig, rows: Indices) -> Table:
    """`rows` may be learned from. Each gets its score from a model of the others."""
    texts_named = {*config.text_columns, *(c.name for c in table.columns if c.type == "text")}
    names = [name for name in plan.features if name in texts_named]
    values = dict(table.values)
    for name in names:
        texts = table.values[name]
        assert isinstance(texts, Categories)
        learned = _first(texts, np.random.default_rng(0).permutation(rows), _MAX_CHARACTERS)
        parts = deal(learned, _N_PARTS, plan.y, plan.blocks, 0)
        values[name] = score_texts(name, texts, plan, learned, parts)
    as_text = {"type": "text", "integer": False, "boolean": False}
    columns = [c.model_copy(update=as_text) if c.name in names else c for c in table.columns]
    return replace(table, columns=columns, values=values)


def score_texts(
    name: str, texts: Categories, plan: Plan, rows: Indices, parts: list[Indices]
) -> ScoredTexts:
    from sklearn.linear_model import Ridge  # large, and a server seldom needs it

    targets, subjects = _targets(plan, rows)
    counted = _first(texts, rows, _COUNTED_CHARACTERS)
    vocabulary = _vocabulary(texts[counted], min(_MAX_TERMS, _MAX_WEIGHTS // len(subjects)))
    if not vocabulary.terms:
        raise ConfigError(
            f"No word of column {quote(name)} stands in two training rows, so there is nothing "
            "to learn from it. Take it out of `text_columns`, or add another column."
        )
    matrix, row_weights = _matrix(vocabulary, texts[rows]), plan.weights_of(rows)

    def fit(chosen: np.ndarray) -> np.ndarray:
        poll()
        weights = None if row_weights is None else row_weights[chosen]
        ridge = Ridge(_PENALTY, solver="sparse_cg", tol=1e-3).fit(
            matrix[chosen], targets[chosen], weights
        )
        return np.vstack([np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)])

    model = TextModel(vocabulary, fit(np.ones(len(rows), bool)).astype(np.float32))
    scores = np.empty((len(texts), len(subjects)))
    others = np.setdiff1d(np.arange(len(texts)), rows)
    scores[others] = model.scores(texts[others])
    for part in parts:
        held = np.isin(rows, part)
        weights = model.weights if held.all() else fit(~held)  # all of one group
        scores[rows[held]] = matrix[held] @ weights[:-1] + weights[-1]
    return ScoredTexts(texts.codes, texts.labels, scores, model, subjects)


def _targets(plan: Plan, rows: Indices) -> tuple[Floats, list[str | None]]:
    """Whether a row is of each common class; or its number's rank, from 0 to 1."""
    y, spellings = plan.y[rows], plan.target.spellings
    if not spellings:
        ordered = np.sort(y)
        ranks = np.searchsorted(ordered, y, "left") + np.searchsorted(ordered, y, "right")
        return ranks[:, None] / (2 * len(y)), [None]
    common = np.sort(np.argsort(-np.bincount(y), kind="stable")[:_MAX_SCORES])
    classes = [1] if len(spellings) == 2 else common.tolist()
    return (y[:, None] == classes).astype(np.float64), [spellings[k] for k in classes]


def _first(texts: Categories, rows: Indices, n_characters: int) -> Indices:
    lengths = np.array([*map(len, texts.labels), 0])[texts.codes[rows]]
    return rows[: max(100, int(np.searchsorted(lengths.cumsum(), n_characters, "right")))]


def _vocabulary(texts: Categories, most: int) -> Vocabulary:
    counts: Counter[str] = Counter()
    for code in texts.codes[texts.codes >= 0].tolist():
        poll()
        counts.update(set(terms_of(texts.labels[code])))
    shared = sorted((-count, term) for term, count in counts.items() if count > 1)[:most]
    rarities = [1 + math.log((1 + len(texts)) / (1 - fewer)) for fewer, _ in shared]
    return Vocabulary([term for _, term in shared], np.array(rarities, np.float32))


def _matrix(vocabulary: Vocabulary, texts: Categories) -> csr_array:
    vectors = (vocabulary.vector(texts.labels[k] if k >= 0 else "") for k in texts.codes.tolist())
    places, values = zip(*vectors, strict=True)
    starts = np.cumsum([0, *map(len, places)], dtype=np.int32)
    parts = np.concatenate(values), np.concatenate(places, dtype=np.int32), starts
    return csr_array(parts, (len(texts), len(vocabulary.terms)))
