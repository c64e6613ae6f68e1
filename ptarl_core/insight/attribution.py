"""Which of the user's columns a model depends on."""

from collections.abc import Callable

import numpy as np

from ptarl_core.insight.scoring import Scored
from ptarl_core.model.background import owners
from ptarl_core.model.manifest import Importance
from ptarl_core.model.predictor import Predictor
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_IMPORTANCE_ROWS = 32, 1_000
_IMPORTANCE_EVALUATIONS = 16_000
_WILD = 3


def permutation_importance(
    predictor: Predictor,
    rows: Encoded,
    y: np.ndarray,
    weights: Floats | None,
    has_time: Callable[[], bool],
) -> list[Importance] | None:
    """How much the loss rises when a column is shuffled. None if the time runs out."""
    n_rows = np.clip(_IMPORTANCE_EVALUATIONS // len(predictor.features), *_IMPORTANCE_ROWS)
    rng = np.random.default_rng(0)
    usable = np.arange(len(y))
    if not predictor.spec.target.classes:  # one wild miss would decide the order
        errors = np.abs(predictor.predict_encoded(rows).values - y)
        usable = usable[errors <= _WILD * np.quantile(errors, 0.95)]
    # A few rows are used several times, each time with other partners.
    chosen = np.resize(rng.permutation(usable), min(n_rows, 5 * len(y)))
    ours, theirs, y = rows[chosen], rows[rng.permutation(chosen)], y[chosen]
    weights = None if weights is None else weights[chosen]

    def loss(encoded: Encoded) -> float:
        predicted = predictor.predict_encoded(encoded)
        return Scored(
            predictor.spec, y, predicted.values, predicted.probabilities, None, weights
        ).loss()

    usual, found = loss(ours), []
    number_owners, category_owners = owners(predictor)
    for index, column in enumerate(predictor.features):
        if not has_time():
            return None
        shuffled = Encoded(
            np.where(number_owners == index, theirs.numbers, ours.numbers),
            np.where(category_owners == index, theirs.categories, ours.categories),
        )
        found.append(Importance(name=column.name, importance=loss(shuffled) - usual))
    return sorted(found, key=lambda item: -item.importance)
