"""Made-up rows that stand in for the training rows when a prediction is explained."""

from dataclasses import dataclass

import numpy as np

from ptarl_core.base.tensor_file import Arrays, prefixed, under
from ptarl_core.model.answers import predict_in_parts
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import SEVERAL_ROWS
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.features import OTHER
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Floats, Indices, Table

BAND = 20
"""So many rows with like predictions swap their cells."""

_SAMPLED_ROWS, _SAMPLED_CELLS = (1_000, 20_000), 2**22
_KEPT_ROWS, _KEPT_CELLS = (64, 1_000), 2**17
_N_LEVELS = 100


@dataclass(frozen=True)
class Background:
    """Each made-up row stands for a run of training rows, in the order of their predictions."""

    rows: Encoded
    answers: Floats
    """(n_rows, n_outputs): the mean prediction for those training rows, not for the made-up one."""
    weights: Floats
    """Their share of all training rows."""

    @classmethod
    def of(
        cls, predictor: Predictor, table: Table, rows: Indices, weights: Floats | None
    ) -> "Background":
        """`weights` is of the whole table."""
        n_rows = np.clip(_SAMPLED_CELLS // _width(predictor), *_SAMPLED_ROWS)
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:n_rows])
        encoded = predictor.encoder.encode(table, rows)
        shares = np.ones(len(rows)) if weights is None else weights[rows]
        return cls.summarising(predictor, encoded, answers_for(predictor, encoded), shares)

    @classmethod
    def summarising(
        cls, predictor: Predictor, encoded: Encoded, answers: Floats, weights: Floats
    ) -> "Background":
        n, rng = len(encoded), np.random.default_rng(0)
        keys = [answers.max(axis=1), answers.argmax(axis=1)]
        order = np.lexsort(keys if answers.shape[1] > 2 else answers.T)
        runs = _runs(n, int(np.clip(_KEPT_CELLS // _width(predictor), *_KEPT_ROWS)))
        firsts, bands = np.unique(runs, return_index=True)[1], _runs(n, n // BAND)
        sources = np.column_stack(
            [order[np.argsort(bands + rng.random(n))[firsts]] for _ in predictor.features]
        )
        of_numbers, of_categories = owners(predictor)
        numbers = np.take_along_axis(encoded.numbers, sources[:, of_numbers], axis=0)
        categories = np.take_along_axis(encoded.categories, sources[:, of_categories], axis=0)
        # With a row's exact cells or answer, the fingerprints would tell which belong together.
        for cells in numbers.T:
            _coarsen(cells)
        for codes, every in zip(categories.T, encoded.categories.T, strict=True):
            codes[np.bincount(every)[codes] < SEVERAL_ROWS] = OTHER
        groups, weights = _runs(len(firsts), n // SEVERAL_ROWS), weights[order] / weights.sum()
        starts = firsts[np.unique(groups, return_index=True)[1]]
        means = np.add.reduceat(weights[:, None] * answers[order], starts)
        means /= np.add.reduceat(weights, starts)[:, None]
        return cls(Encoded(numbers, categories), means[groups], np.add.reduceat(weights, firsts))

    def tensors(self) -> Arrays:
        cells = {"numbers": self.rows.numbers, "categories": self.rows.categories.astype(np.int32)}
        return prefixed("background", cells | {"answers": self.answers, "weights": self.weights})

    @classmethod
    def load(cls, tensors: Arrays) -> "Background | None":
        if not (found := under("background", tensors)):
            return None
        rows = Encoded(found["numbers"], found["categories"].astype(np.int64))
        return cls(rows, found["answers"], found["weights"])


def answers_for(predictor: Predictor, rows: Encoded) -> Floats:
    parts = predict_in_parts(predictor, rows, lambda _: poll())
    return np.concatenate([found.answers for _, found in parts])


def owners(predictor: Predictor) -> tuple[Indices, Indices]:
    """Which of the user's columns each encoded number and category comes from."""
    index = {column.name: i for i, column in enumerate(predictor.features)}
    encoder = predictor.encoder
    return (
        np.array([index[feature.column] for feature in encoder.numbers], np.int64),
        np.array([index[feature.column] for feature in encoder.categories], np.int64),
    )


def _width(predictor: Predictor) -> int:
    encoder = predictor.encoder
    return len(encoder.numbers) + len(encoder.categories) + predictor.spec.target.n_outputs


def _runs(n_items: int, n_runs: int) -> Indices:
    """Each item's run, where runs are of even length and none is empty."""
    return np.arange(n_items) * np.clip(n_runs, 1, n_items) // n_items


def _coarsen(cells: np.ndarray) -> None:
    """In place, to the nearest of some quantiles."""
    if len(known := cells[~np.isnan(cells)]):
        n_levels = np.clip(len(known) // SEVERAL_ROWS, 1, _N_LEVELS)
        levels = np.quantile(known, (np.arange(n_levels) + 0.5) / n_levels, method="nearest")
        cells[~np.isnan(cells)] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, known)]
