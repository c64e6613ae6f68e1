"""Describes each prototype by the training rows that belong to it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier

from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.classical.cart import round_thresholds
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Forest, Tree
from ptarl_core.classical.rules import as_text, leaf_conditions
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.profile import Outcome, Profile, PrototypeRule, Trait, is_used
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.cells.conversion import float_cell, label_cell, to_cells
from ptarl_core.tables.schema import Cell, Column
from ptarl_core.tables.table import Categories, Floats, Indices, Table, Values, is_missing

_MAX_ROWS = 5_000
_MAX_CELLS = 20_000_000  # rows, times columns, times prototypes
_FEWEST_ROWS = 5
_N_TRAITS = 5
_N_RULE_COLUMNS = 8


def profile_prototypes(
    predictor: Predictor, table: Table, plan: Plan, has_time: Callable[[], bool]
) -> list[Profile] | None:
    """None if the time runs out."""
    shares, columns = predictor.spec.shares, predictor.features
    assert shares is not None
    n_rows = max(500, min(_MAX_ROWS, _MAX_CELLS // (len(columns) * len(shares))))
    rng = np.random.default_rng(0)
    rows, held = (rng.permutation(plan.rows[part])[:n_rows] for part in ("train", "validation"))
    ours, theirs = (predictor.predict(table, part).coordinates for part in (rows, held))
    assert ours is not None and theirs is not None
    readers = [_ColumnReader(column, table.values[column.name][rows]) for column in columns]
    rules = _RuleFinder(table, columns, rows, held)
    leads, held_leads = ours.argmax(axis=1), theirs.argmax(axis=1)

    profiles = []
    for k, share in enumerate(shares):
        if not has_time():
            return None
        inside, held_inside, described = leads == k, held_leads == k, "largest_coordinate"
        row_share = float(inside.mean())
        if not is_used(share, len(shares)):
            profiles.append(Profile(row_share=row_share))
            continue
        nearest = np.argsort(-ours[:, k], kind="stable")
        if inside.sum() < _FEWEST_ROWS:
            least = ours[nearest[: max(_FEWEST_ROWS, round(share * len(rows)))][-1], k]
            inside, held_inside = ours[:, k] >= least, theirs[:, k] >= least
            described = "highest_on_it"
        traits = [reader.trait(inside) for reader in readers]
        strongest = sorted(traits, key=lambda trait: -trait.strength)
        examples = rows[nearest[: predictor.spec.config.prototype_examples]]
        cells = [to_cells(table.values[column.name][examples], column) for column in columns]
        profiles.append(
            Profile(
                row_share=row_share,
                described_rows=described,
                outcome=Outcome.of(plan.target, plan.y[rows[inside]]),
                features=[trait for trait in strongest[:_N_TRAITS] if trait.strength],
                rule=rules.find(inside, held_inside, {t.name for t in strongest[:_N_RULE_COLUMNS]}),
                typical_row={reader.column.name: reader.typical(inside) for reader in readers},
                examples=[
                    {column.name: cell for column, cell in zip(columns, row, strict=True)}
                    for row in zip(*cells, strict=True)
                ],
            )
        )
    return profiles


class _ColumnReader:
    def __init__(self, column: Column, values: Values) -> None:
        self.column, self._values, self._missing = column, values, is_missing(values)
        # Kinds of cell: missing first, then each category, or any number.
        if isinstance(values, Categories):
            self._kinds, self._ranks = values.codes + 1, None
        else:
            self._kinds = (~self._missing).astype(np.int64)
            self._ranks = rankdata(values, nan_policy="omit")
        self._counts = np.bincount(self._kinds)
        self._overall = self.typical(np.ones(len(values), bool))

    def typical(self, inside: np.ndarray) -> Cell:
        kind = int(np.bincount(self._kinds[inside]).argmax())
        if kind == 0 or isinstance(self._values, Categories):
            return self._cell_of(kind)
        known = self._values[inside & ~self._missing]
        return float_cell(float(np.partition(known, len(known) // 2)[len(known) // 2]), self.column)

    def trait(self, inside: np.ndarray) -> Trait:
        n_inside, common = inside.sum(), {"name": self.column.name, "overall": self._overall}
        counts = np.bincount(self._kinds[inside], minlength=len(self._counts))
        excess = counts / n_inside - (self._counts - counts) / max(len(inside) - n_inside, 1)
        excess *= n_inside < len(inside)
        kind = int(excess.argmax())
        if self._ranks is not None:
            strength = _separation(self._ranks[~self._missing], inside[~self._missing])
            if kind != 0 or strength >= excess[0]:
                strength = max(strength, excess[kind])
                return Trait(**common, value=self.typical(inside), strength=strength)
        return Trait(
            **common,
            value=self._cell_of(kind),
            share=counts[kind] / n_inside,
            overall_share=self._counts[kind] / len(inside),
            strength=excess[kind],
        )

    def _cell_of(self, kind: int) -> Cell:
        if kind and isinstance(self._values, Categories):
            return label_cell(self._values.labels[kind - 1], self.column)
        return None


def _separation(ranks: Floats, inside: np.ndarray) -> float:
    """|2 AUC - 1|"""
    n_inside, n_outside = inside.sum(), (~inside).sum()
    if not n_inside or not n_outside:
        return 0.0
    return float(abs(2 * (ranks[inside].mean() - (n_inside + 1) / 2) / n_outside - 1))


class _RuleFinder:
    def __init__(self, table: Table, columns: list[Column], rows: Indices, held: Indices) -> None:
        self._columns = columns
        self._encoder = encoder = Encoder.fit(table, [c.name for c in columns], rows, None)
        self._rows, self._held = encoder.encode(table, rows), encoder.encode(table, held)
        data = FitData(Labelled(self._rows, np.zeros(len(rows))), None, 1, encoder.cardinalities)
        self._design = Design.for_thresholds(data, ranked=False)
        self._matrix = self._design.matrix(self._rows)
        self._owners = [feature.column for feature in encoder.numbers]
        self._owners += [encoder.categories[source].column for source in self._design.sources]

    def find(
        self, inside: np.ndarray, held_inside: np.ndarray, names: set[str]
    ) -> PrototypeRule | None:
        """The leaf of a shallow tree that best balances precision and coverage."""
        usable = np.flatnonzero([owner in names for owner in self._owners])
        if not len(usable) or inside.all():
            return None
        matrix, best = self._matrix[:, usable], None
        for depth in (1, 2, 3):
            model = DecisionTreeClassifier(
                max_depth=depth, min_samples_leaf=max(2, inside.sum() // 10), random_state=0
            ).fit(matrix, inside)
            leaves = model.apply(matrix)
            f1 = 2 * np.bincount(leaves, inside) / (np.bincount(leaves) + inside.sum())
            if best is None or f1.max() > best[0] + 0.03:  # a longer rule must earn its length
                best = f1.max(), model, int((leaves == f1.argmax()).argmax())
        assert best is not None
        _, model, a_row = best
        round_thresholds(model, matrix)
        tree = Tree.of_sklearn(model)
        tree = replace(tree, features=usable[tree.features].astype(np.int32))
        forest = Forest.of([tree], self._design)
        leaf = forest.leaves(self._rows[a_row : a_row + 1])[0, 0]
        conditions = dict(leaf_conditions(forest, self._encoder, self._columns))[leaf]
        meets = forest.leaves(self._held)[:, 0] == leaf
        return PrototypeRule(
            text=as_text(conditions),
            conditions=conditions,
            precision=held_inside[meets].mean() if meets.any() else None,
            coverage=meets[held_inside].mean() if held_inside.any() else None,
        )
