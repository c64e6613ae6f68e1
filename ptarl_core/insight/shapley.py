"""Shapley values by walks (Strumbelj and Kononenko 2014), with a control variate.

On a walk from a background row, the columns take the explained row's values one by one, and each
is credited with the step that it makes. A surrogate, fitted once, takes hundreds of walks for next
to nothing. The real model takes a few, to find what the surrogate misses for this row.
"""

import numpy as np
import scipy  # its parts load on first use

from ptarl_core.insight.surrogate import Basis, Surrogate, ratio
from ptarl_core.model.answers import Progress, rows_at_once
from ptarl_core.model.background import Background, answers_for, owners
from ptarl_core.model.links import from_link, to_link
from ptarl_core.model.predictor import Predictor
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Floats, Indices

_FITTED_STEPS, _FITTED_WALKS = 12_000, (32, 600)
_SURROGATE_WALKS = 384
_WORTH_IN_WALKS = 5  # of the surrogate's word on a row
_USUAL_ERRORS = 4  # a miss far beyond so many is no noise, and counts in full
_LEAST_PROBABILITY = 1e-6


class Shapley:
    """A row's values depend on no other row that comes with it."""

    def __init__(self, predictor: Predictor, background: Background) -> None:
        self.predictor, self.background = predictor, background
        self._owners, self._n_columns = owners(predictor), len(predictor.features)
        self._basis = Basis(predictor, background.rows)
        self._own_answers = answers_for(predictor, background.rows)
        n_walks = int(np.clip(_FITTED_STEPS // self._n_columns, *_FITTED_WALKS))
        rng, turns = np.random.default_rng(0), self._turns(n_walks)
        starts, ends = (np.resize(rng.permutation(len(background.rows)), n_walks) for _ in range(2))
        inner = self._walk(starts, background.rows, ends, turns, slice(None))
        first, last = self._own_answers[starts, None], self._own_answers[ends, None]
        self._fitted_walks = starts, ends, turns, np.concatenate([first, inner, last], axis=1)
        self._surrogates: dict[int, Surrogate] = {}

    def values(
        self,
        rows: Encoded,
        answers: Floats,
        output: int,
        weights: Floats,
        baseline: float,
        n_walks: int,
        progress: Progress | None = None,
    ) -> Floats:
        """(n_rows, n_columns), which add up to `answers`, those for `output`, less `baseline`.

        `weights` says how much each background row counts. `n_walks` is even.
        """
        surrogate, n_rows = self._surrogate(output), len(rows)
        ours = surrogate.terms(rows)

        def by_surrogate(starts: Indices, first: Floats, turns: Indices) -> Floats:
            """Its walks begin at `first` and end at `answers`, as the real ones do."""
            begin, end = self._to_link(first), self._to_link(answers)[:, None]
            steps = _adding_up(surrogate.steps(starts, ours), end - begin)
            steps = steps[:, np.arange(len(turns))[:, None], np.argsort(turns)]
            paths = begin[:, None] + np.pad(steps, [(0, 0), (0, 0), (1, 0)]).cumsum(axis=2)
            return _by_column(self._from_link(paths), turns)

        starts, turns = _spread(weights, _SURROGATE_WALKS), self._turns(_SURROGATE_WALKS)
        expected = _mean(by_surrogate(starts, self.background.answers[starts, output], turns))

        starts, turns = np.repeat(_spread(weights, n_walks // 2), 2), self._turns(n_walks)
        ends, walks = np.divmod(np.arange(n_rows * n_walks), n_walks)
        first = self._own_answers[starts, output]
        inner = self._walk(starts[walks], rows, ends, turns[walks], output, progress)
        paths = np.column_stack([first[walks], inner, answers[ends]]).reshape(n_rows, n_walks, -1)
        missed = _mean(_by_column(paths, turns) - by_surrogate(starts, first, turns))
        noise = _USUAL_ERRORS * surrogate.errors
        doubt = ratio(noise, np.hypot(missed, noise)) ** 2 / (1 + n_walks / _WORTH_IN_WALKS)
        found = expected + (1 - doubt) * missed
        found[~found.any(axis=1)] = 1  # no column stands out, so all share alike
        return _adding_up(found, answers - baseline)

    def _surrogate(self, output: int) -> Surrogate:
        if output not in self._surrogates:
            starts, ends, turns, paths = self._fitted_walks
            steps = (_by_column(f(paths[..., output]), turns) for f in (np.array, self._to_link))
            self._surrogates[output] = Surrogate(self._basis, starts, ends, turns, *steps)
        return self._surrogates[output]

    def _walk(
        self,
        starts: Indices,
        rows: Encoded,
        ends: Indices,
        turns: Indices,
        output: int | slice,
        progress: Progress | None = None,
    ) -> Floats:
        """The answers on each walk, between its background row and its end among `rows`."""
        n_steps, size = self._n_columns - 1, rows_at_once(self.predictor)
        walks, steps = np.divmod(np.arange(len(turns) * n_steps), max(n_steps, 1))
        found = np.empty((len(walks), *self._own_answers[0, output].shape))
        for first in range(0, len(walks), size):
            progress(first / len(walks)) if progress else poll()
            walk, step = walks[first : first + size], steps[first : first + size]
            is_ours = turns[walk] <= step[:, None]
            ours, theirs = rows[ends[walk]], self.background.rows[starts[walk]]
            mixed = Encoded(
                np.where(is_ours[:, self._owners[0]], ours.numbers, theirs.numbers),
                np.where(is_ours[:, self._owners[1]], ours.categories, theirs.categories),
            )
            found[first : first + size] = self.predictor.predict_encoded(mixed).answers[:, output]
        return found.reshape(len(turns), n_steps, *found.shape[1:])

    def _turns(self, n_walks: int) -> Indices:
        """Each column's turn on each walk. Every second walk is the one before it, backwards."""
        turns = np.argsort(np.random.default_rng(0).random((n_walks, self._n_columns)))
        turns[1::2] = self._n_columns - 1 - turns[:-1:2]
        return turns

    def _to_link(self, answers: Floats) -> Floats:
        if self.predictor.spec.target.classes:
            return scipy.special.logit(answers.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        return to_link(answers, self.predictor.spec.link)

    def _from_link(self, values: Floats) -> Floats:
        if self.predictor.spec.target.classes:
            return scipy.special.expit(values)
        return from_link(values, self.predictor.spec.link)


def _spread(weights: Floats, n_rows: int) -> Indices:
    """A sample that is even over the predictions, by which the background is ordered."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(n_rows) + 0.5) / n_rows)


def _by_column(paths: Floats, turns: Indices) -> Floats:
    return np.diff(paths)[..., np.arange(len(turns))[:, None], turns]


def _mean(steps: Floats) -> Floats:
    """Over the walks. A sum's order follows the layout in memory, and must not vary by batch."""
    return np.ascontiguousarray(steps).mean(axis=1)


def _adding_up(parts: Floats, total: Floats) -> Floats:
    """What is lacking is shared out by size, so a column of no effect gets none of it."""
    sizes = np.abs(parts)
    return parts + sizes * ratio(total - parts.sum(axis=-1), sizes.sum(axis=-1))[..., None]
