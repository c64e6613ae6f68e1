"""Extremely randomised trees, grown in full, which answer as a row's near neighbours do."""

import warnings

import numpy as np
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from ptarl_core.classical.design import Design
from ptarl_core.networks.onnx.trees import MAX_DEPTH
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold, learned_by
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.members.tree_arrays import nodes_of_extra_tree, pack

_MAX_ROWS = 20_000
_N_TREES = range(8, 41)  # of a fold
_MAX_LEAVES = 350_000  # of all folds
_COLUMNS_A_SPLIT = 24


class ExtraTrees(Member):
    name = "extra_trees"
    time_share = 0.2
    least_gain = 0.002  # they are large, and slow to load

    @staticmethod
    def suits(data: TrainingData) -> bool:
        is_mean = data.config.loss not in ("poisson", "quantile")
        return is_mean and len(learned_by(data.folds.validating)) <= _MAX_ROWS

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        arrays = []
        for number, fold in enumerate(folds):
            part = data.of_fold(fold, number, fold.shuffled())
            design, rng = Design.for_thresholds(part), np.random.default_rng(part.seed)
            matrix, grown, n_leaves = design.matrix(part.train.x), [], 0
            kind = ExtraTreeClassifier if part.has_classes else ExtraTreeRegressor
            n_columns = min(_COLUMNS_A_SPLIT, (matrix.shape[1] + 1) // 2)
            for n_grown in range(_N_TREES[-1]):
                if n_grown >= _N_TREES[0] and n_leaves * len(folds) >= _MAX_LEAVES:
                    break
                if not budget.has_time():
                    return Fitted([], is_cut_short=True)
                seed = rng.integers(2**31)
                tree = kind(max_depth=MAX_DEPTH // 2, max_features=n_columns, random_state=seed)
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "The number of unique classes")
                    tree.fit(matrix, part.train.y, part.train.weights, check_input=False)
                grown.append(tree)
                n_leaves += tree.get_n_leaves()
            nodes = [nodes_of_extra_tree(tree, part.n_outputs, 1 / len(grown)) for tree in grown]
            arrays.append(pack(nodes, design))
        return Fitted(arrays)
