"""A cheap likeness of one of a model's outputs: a term for each column, and products of two."""

from typing import Any

import numpy as np
import scipy  # its parts load on first use

from ptarl_core.model.background import owners
from ptarl_core.model.predictor import Predictor
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats, Indices

_N_KNOTS, _N_PARTNERS = 12, 20
_RIDGE, _PAIR_RIDGE = 0.02, 0.1


class Basis:
    """A sparse line for each row and column: its codes, and the two knots around each number."""

    def __init__(self, predictor: Predictor, background: Encoded) -> None:
        self._owners, self._n_columns = owners(predictor), len(predictor.features)
        self._sizes = predictor.encoder.cardinalities
        self._knots = [
            np.unique(np.quantile(known, np.linspace(0, 1, _N_KNOTS)) if len(known) else 0)
            for known in (cells[~np.isnan(cells)] for cells in background.numbers.T)
        ]
        self.background = self.of(background)

    def of(self, rows: Encoded) -> Any:
        lines, entries, n_terms = np.arange(len(rows)) * self._n_columns, [], 0
        for cells, knots, owner in zip(rows.numbers.T, self._knots, self._owners[0], strict=True):
            place = np.interp(cells, knots, range(len(knots)))
            share, below = np.modf(n_terms + np.where(np.isnan(cells), len(knots), place))
            entries += [(1 - share, lines + owner, below), (share, lines + owner, below + 1)]
            n_terms += len(knots) + 2
        for codes, size, owner in zip(rows.categories.T, self._sizes, self._owners[1], strict=True):
            entries.append((np.ones(len(rows)), lines + owner, n_terms + codes))
            n_terms += size
        shares, *places = map(np.concatenate, zip(*entries, strict=True))
        shape = len(rows) * self._n_columns, n_terms
        return scipy.sparse.csr_array((shares, np.array(places, np.int64)), shape)


class Surrogate:
    """Each column is fitted to its own steps, so one that the model never reads gets exactly 0."""

    def __init__(
        self,
        basis: Basis,
        starts: Indices,
        ends: Indices,
        turns: Indices,
        steps: Floats,
        linked: Floats,
    ) -> None:
        """From walks between background rows. `linked` are their `steps` on the link's scale."""
        from scipy.sparse.linalg import spsolve

        # A step counts by how much of it shows in the answer.
        self._unit = np.abs(linked).max() or 1.0
        slopes = np.abs(ratio(steps, linked * (np.abs(linked) > 1e-9 * self._unit)))
        slopes[slopes == 0] = usual = slopes[slopes > 0].mean() if slopes.any() else 1.0
        lines = np.arange(basis.background.shape[0]).reshape(-1, turns.shape[1])
        changes = basis.background[lines[ends].ravel()] - basis.background[lines[starts].ravel()]
        weighted = changes.T.multiply(slopes.ravel() / usual)
        normal = weighted @ changes + _RIDGE * scipy.sparse.identity(changes.shape[1])
        self._basis, self._coefficients = basis, spsolve(normal.tocsc(), weighted @ linked.ravel())
        self._theirs = (basis.background @ self._coefficients).reshape(lines.shape)

        # Where the other columns' terms stand during a step says how much larger or smaller it is.
        terms, self._middle = self._theirs / self._unit, self._theirs.mean(axis=0)
        self._partners = np.argsort(-terms.std(axis=0), kind="stable")[:_N_PARTNERS]
        standing, plain = self._standing(self._theirs), terms[ends] - terms[starts]
        has_moved = np.sign(turns.T[..., None] - turns[:, self._partners])
        inputs = np.where(has_moved > 0, standing[ends], standing[starts])
        inputs *= np.abs(has_moved) * plain.T[..., None]  # (n_columns, n_walks, n_partners)
        left, weighted = (linked / self._unit - plain).T, inputs.mT * slopes.T[:, None] / usual
        normal = weighted @ inputs
        ridge = _PAIR_RIDGE * normal.diagonal(axis1=1, axis2=2).mean(axis=1) + 1e-12
        normal += ridge[:, None, None] * np.eye(len(self._partners))
        pairs = np.linalg.solve(normal, weighted @ left[..., None])
        self._pairs, left = pairs[..., 0], left - (inputs @ pairs)[..., 0]
        self._their_factors = self._factors(self._theirs)
        self.errors = np.hypot.reduce(slopes * left.T) * self._unit / np.sqrt(len(turns))
        """The usual error of each column's step, in the answer's units."""

    def terms(self, rows: Encoded) -> Floats:
        return (self._basis.of(rows) @ self._coefficients).reshape(len(rows), -1)

    def steps(self, starts: Indices, terms: Floats) -> Floats:
        """(n_rows, n_starts, n_columns), on the link's scale and averaged over all orders."""
        factors = (self._factors(terms)[:, None] + self._their_factors[starts]) / 2
        return (terms[:, None] - self._theirs[starts]) * factors

    def _standing(self, terms: Floats) -> Floats:
        return np.ascontiguousarray((terms - self._middle)[:, self._partners]) / self._unit

    def _factors(self, terms: Floats) -> Floats:
        # Unlike BLAS, einsum adds a row up in one order whatever rows come with it.
        return 1 + np.einsum("nk,jk->nj", self._standing(terms), self._pairs)


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where `below` is."""
    return above / np.where(below == 0, np.inf, below)
