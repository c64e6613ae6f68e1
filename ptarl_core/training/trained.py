"""The stages that make an ensemble: members, their weights, and the refit."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from ptarl_core.base.parts import Bundle
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.model.ensemble import NETWORK, Ensemble, member_tensors
from ptarl_core.model.loading import scorer_of
from ptarl_core.model.manifest import PhaseSummary
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.ensemble import choose_members, weigh_by_backtests
from ptarl_core.training.folds import ALL_FOLDS, Fold
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.members.fitting import fit_members

CUT_SHORT = "`time_limit_s` cut training short. A longer limit may give a better model."

_REFIT_CUT_SHORT = (
    "The refit could not finish within `time_limit_s`, so the model before it was kept. "
    "Allow more time."
)
_REFIT_WORSE = "The refit came out worse than the model before it, so that model was kept."
_COMPARED_ROWS = 5_000
_SLACK = 0.05  # two trainings differ so much by chance


@dataclass(frozen=True)
class Trained:
    """An ensemble, as far as the run has come."""

    data: TrainingData
    members: dict[Member, Fitted]
    """Those that were kept, on the validating folds."""
    out_of_fold: Floats
    """The ensemble's outputs for `data.folds.rows`."""
    predictor: Predictor
    """The model to serve."""
    served: list[Fold]
    """Its folds."""
    phases: list[PhaseSummary]
    warnings: list[str]
    known_error: float = 1.0
    """The usual error for a known entity, over that for a new one."""

    def after(self, earlier: "Trained") -> "Trained":
        phases, warnings = earlier.phases + self.phases, earlier.warnings + self.warnings
        return replace(self, phases=phases, warnings=warnings)

    def amended(self, **changes: object) -> "Trained":
        """With other fields in the predictor's spec."""
        return replace(self, predictor=self.predictor.amended(**changes))

    def of_fold(self, fold: int) -> Predictor:
        """With no segments, and no entity known."""
        arrays = {member.name: [x.arrays[fold]] for member, x in self.members.items()}
        ensemble = self.predictor.spec.ensemble
        weights = {name: weight for name, weight in ensemble.weights.items() if name in arrays}
        return _predictor(self.data, Ensemble(weights=weights, shift=ensemble.shift), arrays)

    def outputs(self, rows: Indices) -> Floats:
        """Out of fold where a fold answers the row, and else the served ensemble's."""
        places = self._places[rows]
        outputs = self.out_of_fold[places]
        if (places < 0).any():
            outputs[places < 0] = self.predictor.scorer.outputs(self.data.encoded[rows[places < 0]])
        return outputs

    def predict(self, rows: Indices) -> Predictions:
        return self.predictor.account(self.data.encoded[rows], self.outputs(rows))

    def answer(self, places: Indices) -> Predictions:
        """Of those among `data.folds.rows`."""
        encoded = self.data.encoded[self.data.folds.rows[places]]
        return self.predictor.account(encoded, self.out_of_fold[places])

    @cached_property
    def _places(self) -> Indices:
        places = np.full(self.data.table.n_rows, -1)
        as_new = np.flatnonzero(self.data.folds.parts != "known")
        places[self.data.folds.rows[as_new]] = as_new
        return places


def weigh(data: TrainingData, members: dict[Member, Fitted], budget: Budget) -> Trained:
    outputs = {m.name: _out_of_fold(data, m, x, budget) for m, x in members.items() if x.arrays}
    outputs = dict(sorted(outputs.items(), key=lambda item: item[0] != NETWORK))

    def weights(name: str, places: Indices) -> Ensemble:
        choose = partial(_choose, data, list(members), outputs, places)
        return Ensemble(**budget.part(name).once(lambda: Bundle(choose().model_dump(), {})).facts)

    served = ensemble = weights("ensemble", data.folds.choosing)
    if data.plan.periods is not None and len(outputs) > 1:
        # The test period is answered with weights from those before it, and so are the next rows.
        served = weights("served ensemble", data.folds.backtested)
    kept = {member: x for member, x in members.items() if member.name in ensemble.weights}
    arrays = {member.name: x.arrays for member, x in kept.items()}
    warnings = [text for x in members.values() for text in x.warnings]
    return Trained(
        data=data,
        members=kept,
        out_of_fold=ensemble.combine(outputs[name] for name in ensemble.weights),
        predictor=_predictor(data, served, arrays),
        served=data.folds.validating,
        phases=[phase for x in members.values() for phase in x.phases],
        warnings=[CUT_SHORT] * any(x.is_cut_short for x in members.values()) + warnings,
    )


def _choose(
    data: TrainingData, members: list[Member], outputs: dict[str, Floats], places: Indices
) -> Ensemble:
    config, rows = data.config, data.folds.rows[places]
    outputs, targets = {name: x[places] for name, x in outputs.items()}, data.targets(rows)
    if len(outputs) > 1 and data.plan.periods is not None:
        return weigh_by_backtests(outputs, targets, data.plan.periods[rows])
    if len(outputs) > 1 or config.params.get("calibrate"):
        least_gains = {member.name: member.least_gain for member in members if member.least_gain}
        return choose_members(outputs, least_gains, targets)
    ((name, answers),), shift = outputs.items(), 0.0
    if config.method and config.loss == "quantile":
        # Trees hug their training rows, so that too few new ones fall on the far side of them.
        errors, level = targets.y - answers[:, 0], config.quantile_level
        shift = float(np.quantile(errors, level, weights=targets.weights, method="inverted_cdf"))
    return Ensemble(weights={name: 1.0}, shift=[shift])


def refit(trained: Trained, budget: Budget) -> Trained:
    """Fits the kept members to the refit's folds, with what the validating folds chose."""
    data, folds = trained.data, trained.data.folds.refit
    if not folds:
        return trained
    found = fit_members(data, list(trained.members), budget, trained.members)
    fitted = {member.name: x for member, x in found.items()}
    phases = [phase for x in fitted.values() for phase in x.phases]
    trained = replace(trained, phases=trained.phases + phases)
    if data.config.method or data.plan.periods is not None:  # whose folds are not to be averaged
        trained = replace(trained, predictor=trained.of_fold(-1), served=trained.served[-1:])
    is_cut_short = any(x.is_cut_short for x in fitted.values())
    if all(x.arrays for x in fitted.values()):
        arrays = {name: x.arrays for name, x in fitted.items()}
        predictor = _predictor(data, trained.predictor.spec.ensemble, arrays)
        if not _is_worse(predictor, trained, 0 if is_cut_short else _SLACK):
            warnings = trained.warnings + [CUT_SHORT] * is_cut_short
            return replace(trained, predictor=predictor, served=folds, warnings=warnings)
    warning = _REFIT_CUT_SHORT if is_cut_short else _REFIT_WORSE
    return replace(trained, warnings=[*trained.warnings, warning])


def _out_of_fold(data: TrainingData, member: Member, fitted: Fitted, budget: Budget) -> Floats:
    """By the very code that will serve the member."""
    folds, alone = data.folds, Ensemble(weights={member.name: 1.0})
    outputs = np.empty((len(folds.rows), data.spec.target.n_outputs))
    for fold in np.unique(folds.folds).tolist():
        budget.callback.poll()
        arrays = fitted.arrays if fold == ALL_FOLDS else [fitted.arrays[fold]]
        scorer, places = _predictor(data, alone, {member.name: arrays}).scorer, folds.folds == fold
        outputs[places] = scorer.outputs(
            data.as_seen_by(folds.validating[fold], folds.rows[places])
        )
    return outputs


def _predictor(
    data: TrainingData, ensemble: Ensemble, arrays: dict[str, list[Arrays]]
) -> Predictor:
    return predictor_of(data, ensemble, member_tensors(arrays))


def predictor_of(data: TrainingData, ensemble: Ensemble, tensors: Arrays) -> Predictor:
    spec = data.spec.model_copy(update={"ensemble": ensemble})
    return Predictor(spec, data.encoder, scorer_of(spec, tensors, data.module))


def _is_worse(refitted: Predictor, earlier: Trained, slack: float) -> bool:
    """On rows that it has learned, and the folds before it have not."""
    data = earlier.data
    places = np.random.default_rng(0).permutation(data.folds.choosing)[:_COMPARED_ROWS]
    rows = data.folds.rows[places]
    outputs = [
        data.as_logs(x)
        for x in (earlier.out_of_fold[places], refitted.scorer.outputs(data.encoded[rows]))
    ]
    before, after, of_zeros = (
        data.targets(rows).loss(torch.from_numpy(x)).item() for x in (*outputs, 0 * outputs[0])
    )
    return after > before + slack * (before + of_zeros)
