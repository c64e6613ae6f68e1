"""The stage that gives a known entity the benefit of its history.

No member sees the id, so out-of-fold answers are those for a new entity. An entity's effect is
what its rows' errors have in common, shrunk towards nothing by how few they are.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import softmax

from ptarl_core.model.ensemble import ENTITY, member_tensors
from ptarl_core.preprocessing.features import FIRST_CATEGORY
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import learned_by
from ptarl_core.training.trained import Trained, predictor_of

_PRIOR_ROWS = np.geomspace(0.03, 300, 17)


def fit_entities(trained: Trained) -> Trained:
    data, folds, spec = trained.data, trained.data.folds, trained.predictor.spec
    rows = np.union1d(learned_by(trained.served), folds.rows)
    codes, outputs = data.encoded.categories[rows, -1], trained.outputs(rows)
    weights = (codes >= FIRST_CATEGORY) * (1.0 if data.weights is None else data.weights[rows])
    n_codes = data.encoder.cardinalities[-1]
    terms, effect = _estimator(data, rows, outputs)
    terms *= weights[:, None, None]
    totals = _sums(terms, codes, n_codes)
    # A row's history is its entity's other rows, but not its own copies.
    copies = rows if data.plan.copies is None else data.plan.copies[rows]
    same = np.unique([codes, copies], return_inverse=True, axis=1)[1].ravel()
    history = totals[codes] - _sums(terms, same, same.max() + 1)[same]

    def with_history(asked: Indices, prior: float) -> Floats:
        places = np.searchsorted(rows, asked)
        return outputs[places] + effect(history[places], prior)

    choosing = folds.rows[folds.choosing]
    targets = data.targets(choosing)
    losses = [
        targets.loss(torch.tensor(data.as_logs(with_history(choosing, x)))) for x in _PRIOR_ROWS
    ]
    prior = _PRIOR_ROWS[int(np.argmin(losses))]
    # A fold that learned an entity can tell it by its other columns, and has some of its effect.
    gained = (trained.predictor.scorer.outputs(data.encoded[rows]) - outputs) * weights[:, None]
    sizes = np.bincount(codes, weights, n_codes)[:, None]
    effects = effect(totals, prior) - _sums(gained, codes, n_codes) / (sizes + 1e-12)

    out_of_fold, known = trained.out_of_fold.copy(), folds.places("known")
    out_of_fold[known] = with_history(folds.rows[known], prior)
    ensemble = spec.ensemble.model_copy(update={"weights": spec.ensemble.weights | {ENTITY: 1.0}})
    arrays = member_tensors({ENTITY: [{"effects": effects.astype(np.float32)}]})
    predictor = predictor_of(data, ensemble, trained.predictor.scorer.arrays | arrays)
    errors = [
        np.abs(x[:, 0] - targets.y).mean()
        for x in (with_history(choosing, prior), with_history(choosing, 1e12))
    ]
    return replace(
        trained,
        predictor=predictor,
        out_of_fold=out_of_fold,
        known_error=errors[0] / (errors[1] or 1),
    )


def _estimator(
    data: TrainingData, rows: Indices, outputs: Floats
) -> tuple[Floats, Callable[[Floats, float], Floats]]:
    """Two terms for each row and output, and the effect that their sums over an entity give."""
    y = data.y[rows]
    if data.spec.target.classes:
        found, expected = y[:, None] == np.arange(outputs.shape[1]), softmax(outputs, axis=1)
    elif data.config.loss == "poisson" and not data.config.method:
        found, expected = y[:, None], np.exp(outputs.clip(max=30))
    else:
        errors = y[:, None] - outputs
        errors -= errors.mean() * (data.config.loss == "quantile")  # which errs to one side
        terms = np.stack([errors, np.ones_like(errors)], axis=1)
        return terms, lambda sums, prior: sums[:, 0] / (sums[:, 1].clip(0) + prior)
    usual = expected.mean(axis=0) + 1e-9

    def log_ratio(sums: Floats, prior: float) -> Floats:
        found, expected = np.log(sums.clip(0) + prior * usual).transpose(1, 0, 2)
        return found - expected

    return np.stack([found, expected], axis=1), log_ratio


def _sums(terms: Floats, groups: Indices, n_groups: int) -> Floats:
    members = csr_array(
        (np.ones(len(groups)), (groups, np.arange(len(groups)))), (n_groups, len(groups))
    )
    return (members @ terms.reshape(len(groups), -1)).reshape(n_groups, *terms.shape[1:])
