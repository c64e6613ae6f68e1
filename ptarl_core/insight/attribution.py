"""Which of the user's columns a prediction, or a model, depends on."""

from collections.abc import Callable, Iterator

import numpy as np

from ptarl_core.insight.scoring import Scored
from ptarl_core.model.answers import Progress, rows_at_once
from ptarl_core.model.manifest import Importance
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.reference import Reference, made_up_rows
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats, Table

_ORDERS = range(2, 33)
_EVALUATIONS_A_ROW = 2_048
_IMPORTANCE_ROWS = range(32, 1_001)
_IMPORTANCE_EVALUATIONS = 16_000


def shapley_values(
    predictor: Predictor,
    reference: Reference,
    rows: Encoded,
    predictions: Predictions,
    classes: np.ndarray,
    progress: Progress | None = None,
) -> Iterator[tuple[float, Floats]]:
    """Each row's baseline and values, which add up to its number or its class's probability.

    By sampled orders (Strumbelj and Kononenko 2014), each walked both ways: from a background row,
    the columns take the row's values one by one, and each is credited with the step that it makes.
    """
    n_features = len(predictor.features)
    n_orders = _within(_EVALUATIONS_A_ROW // (2 * n_features), _ORDERS)
    made_up = made_up_rows(reference, predictor.encoder, n_orders)
    background = predictor.encoder.encode(Table(predictor.spec.columns, made_up, n_orders))
    rng = np.random.default_rng(0)
    turns = np.array([rng.permutation(n_features) for _ in range(n_orders)])
    turns = np.concatenate([turns, n_features - 1 - turns])
    starts = predictor.predict_encoded(background)
    walks, steps = np.divmod(np.arange(len(turns) * (n_features - 1)), max(n_features - 1, 1))
    number_owners, category_owners = _owners(predictor)
    size = rows_at_once(predictor)

    for row in range(len(rows)):
        path = np.empty((len(turns), n_features + 1))
        path[:, 0] = np.tile(_answer(starts, classes[row]), 2)
        path[:, -1] = _answer(predictions[row : row + 1], classes[row])
        for first in range(0, len(walks), size):
            if progress:
                progress((row + first / len(walks)) / len(rows))
            walk, step = walks[first : first + size], steps[first : first + size]
            is_ours, theirs = turns[walk] <= step[:, None], background[walk % n_orders]
            mixed = Encoded(
                np.where(is_ours[:, number_owners], rows.numbers[row], theirs.numbers),
                np.where(is_ours[:, category_owners], rows.categories[row], theirs.categories),
            )
            path[walk, step + 1] = _answer(predictor.predict_encoded(mixed), classes[row])
        yield path[:, 0].mean(), np.take_along_axis(np.diff(path), turns, axis=1).mean(axis=0)


def permutation_importance(
    predictor: Predictor,
    rows: Encoded,
    y: np.ndarray,
    weights: Floats | None,
    has_time: Callable[[], bool],
) -> list[Importance] | None:
    """How much the loss rises when a column is shuffled. None if the time runs out."""
    n_rows = _within(_IMPORTANCE_EVALUATIONS // len(predictor.features), _IMPORTANCE_ROWS)
    rng = np.random.default_rng(0)
    # A few rows are used several times, each time with other partners.
    chosen = np.resize(rng.permutation(len(y)), min(n_rows, 5 * len(y)))
    ours, theirs, y = rows[chosen], rows[rng.permutation(chosen)], y[chosen]
    weights = None if weights is None else weights[chosen]

    def loss(encoded: Encoded) -> float:
        predicted = predictor.predict_encoded(encoded)
        return Scored(
            predictor.spec, y, predicted.values, predicted.probabilities, None, weights
        ).loss()

    usual, found = loss(ours), []
    number_owners, category_owners = _owners(predictor)
    for index, column in enumerate(predictor.features):
        if not has_time():
            return None
        shuffled = Encoded(
            np.where(number_owners == index, theirs.numbers, ours.numbers),
            np.where(category_owners == index, theirs.categories, ours.categories),
        )
        found.append(Importance(name=column.name, importance=loss(shuffled) - usual))
    return sorted(found, key=lambda item: -item.importance)


def _owners(predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """Which of the user's columns each encoded number and category comes from."""
    index = {column.name: i for i, column in enumerate(predictor.features)}
    encoder = predictor.encoder
    return (
        np.array([index[feature.column] for feature in encoder.numbers], np.int64),
        np.array([index[feature.column] for feature in encoder.categories], np.int64),
    )


def _answer(predictions: Predictions, chosen: float) -> Floats:
    if predictions.probabilities is None:
        return predictions.values
    return predictions.probabilities[:, int(chosen)]


def _within(value: int, allowed: range) -> int:
    return min(max(value, allowed[0]), allowed[-1])
