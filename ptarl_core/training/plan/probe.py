"""Quick trees on a sample of the rows, which tell what a column is worth."""

from collections.abc import Iterable

import numpy as np

from ptarl_core.insight.metrics import classification_metrics, regression_metrics
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.splits import deal
from ptarl_core.preprocessing.text import ScoredTexts
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Categories, Floats, Table, Values

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 5_000, 1_000, 200_000
_MOST_CLASSES = 8
_N_PARTS, _N_ROUNDS = 5, 60
_TREES = {
    "learning_rate": 0.1, "num_leaves": 8, "min_data_in_leaf": 5, "lambda_l2": 5.0, "max_bin": 63,
    "num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip


class Probe:
    """It sees no test row."""

    def __init__(self, table: Table, plan: Plan) -> None:
        rows = np.concatenate([plan.rows["train"], plan.rows["validation"]])
        n_rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // len(plan.features)))
        self.rows = np.sort(np.random.default_rng(0).permutation(rows)[:n_rows])
        self.values = {name: table.values[name][self.rows] for name in plan.features}
        y, self.weights = plan.y[self.rows], plan.weights_of(self.rows)
        blocks = None if plan.blocks is None else plan.blocks[self.rows]
        self.parts = deal(np.arange(len(y)), _N_PARTS, y, blocks, 0)
        self._n_classes = min(len(plan.target.classes or []), _MOST_CLASSES)
        if self._n_classes:  # the rarest are pooled
            ranks = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
            self.y = np.minimum(ranks, _MOST_CLASSES - 1)[y]
        else:
            self.y = y / (np.abs(y).max() or 1)

    @staticmethod
    def can_answer() -> bool:
        """Training can do without LightGBM, which on a Mac may lack its OpenMP."""
        try:
            import lightgbm  # noqa: F401
        except (ImportError, OSError):
            return False
        return True

    def answers(self, columns: Iterable[Values]) -> Floats:
        """(n_rows, n_outputs), out of fold. `columns` are of the sample's rows."""
        import lightgbm

        inputs: list[np.ndarray] = [np.zeros(len(self.y))]  # there may be no other
        categorical = []
        for values in columns:
            if isinstance(values, ScoredTexts):
                inputs += list(values.scores.T)
            elif isinstance(values, Categories):
                categorical.append(len(inputs))
                inputs.append(np.unique(values.codes, return_inverse=True)[1])
            else:
                inputs.append(values)
        x, answers = np.column_stack(inputs), np.zeros((len(self.y), self._n_classes or 1))
        of_classes = {"objective": "multiclass", "num_class": self._n_classes}
        params = _TREES | (of_classes if self._n_classes else {})
        for part in self.parts if len(self.parts) > 1 else []:
            poll()
            rest = np.delete(np.arange(len(x)), part)
            weights = None if self.weights is None else self.weights[rest]
            rows = lightgbm.Dataset(
                x[rest], self.y[rest], weight=weights, categorical_feature=categorical
            )
            found = lightgbm.train(params, rows, _N_ROUNDS).predict(x[part], num_threads=1)
            answers[part] = np.reshape(np.asarray(found), (len(part), -1))
        return answers

    def losses(self, answers: Floats) -> Floats:
        """Of each row."""
        if self._n_classes:
            losses = -np.log(answers[np.arange(len(answers)), self.y].clip(1e-3))
        else:
            losses = np.abs(answers[:, 0] - self.y)  # squares would leave it to a few rows
        return losses * (1 if self.weights is None else self.weights)

    def score(self, answers: Floats) -> tuple[str, float]:
        """A metric that has no unit, and its value."""
        if not self._n_classes:
            return "r2", regression_metrics(self.y, answers[:, 0], self.weights)["r2"] or 0.0
        found = classification_metrics(self.y, answers.argmax(axis=1), answers, self.weights)
        return "roc_auc", found["roc_auc"] or 0.5
