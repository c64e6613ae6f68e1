"""The stages that make an ensemble: members, their weights, and the refit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.model.ensemble import NETWORK, Ensemble, member_tensors
from ptarl_core.model.loading import scorer_of
from ptarl_core.model.manifest import PhaseSummary
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.checkpoint import Budget, Output
from ptarl_core.training.data import TrainingData
from ptarl_core.training.ensemble import choose_members
from ptarl_core.training.folds import ALL_FOLDS, Fold
from ptarl_core.training.members.base import Fitted, Member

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

    def after(self, earlier: "Trained") -> "Trained":
        phases, warnings = earlier.phases + self.phases, earlier.warnings + self.warnings
        return replace(self, phases=phases, warnings=warnings)

    def amended(self, **changes: object) -> "Trained":
        """With other fields in the predictor's spec."""
        return replace(self, predictor=self.predictor.amended(**changes))

    def of_fold(self, fold: int) -> Predictor:
        """With no segments."""
        arrays = {member.name: [x.arrays[fold]] for member, x in self.members.items()}
        return _predictor(self.data, self.predictor.spec.ensemble, arrays)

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
        places[self.data.folds.rows] = np.arange(len(self.out_of_fold))
        return places


def fit_members(data: TrainingData, members: list[Member], budget: Budget) -> dict[Member, Fitted]:
    return {member: _fit(member, data, data.folds.validating, budget) for member in members}


def weigh(data: TrainingData, members: dict[Member, Fitted], budget: Budget) -> Trained:
    outputs = {m.name: _out_of_fold(data, m, x, budget) for m, x in members.items() if x.arrays}
    outputs = dict(sorted(outputs.items(), key=lambda item: item[0] != NETWORK))

    def choose() -> Output:
        places, params = data.folds.choosing, data.config.params
        choosing = {name: x[places] for name, x in outputs.items()}
        targets = data.targets(data.folds.rows[places])
        ensemble = Ensemble(weights={next(iter(outputs)): 1.0})
        if len(outputs) > 1 or params.get("calibrate"):
            least_gains = {m.name: m.least_gain for m in members if m.least_gain}
            ensemble = choose_members(choosing, least_gains, targets)
        elif data.config.method and data.config.loss == "quantile":
            # Trees hug their training rows, so that too few new ones fall on the far side of them.
            errors, level = (
                targets.y - ensemble.combine(choosing.values())[:, 0],
                data.config.quantile_level,
            )
            shift = np.quantile(errors, level, weights=targets.weights, method="inverted_cdf")
            ensemble = Ensemble(weights=ensemble.weights, shift=[shift])
        return Output(ensemble.model_dump(), {})

    ensemble = Ensemble(**budget.part("ensemble").once(choose).facts)
    kept = {member: x for member, x in members.items() if member.name in ensemble.weights}
    arrays = {member.name: x.arrays for member, x in kept.items()}
    warnings = [text for x in members.values() for text in x.warnings]
    return Trained(
        data=data,
        members=kept,
        out_of_fold=ensemble.combine(outputs[name] for name in ensemble.weights),
        predictor=_predictor(data, ensemble, arrays),
        served=data.folds.validating,
        phases=[phase for x in members.values() for phase in x.phases],
        warnings=[CUT_SHORT] * any(x.is_cut_short for x in members.values()) + warnings,
    )


def refit(trained: Trained, budget: Budget) -> Trained:
    """Fits the kept members to the refit's folds, with what the validating folds chose."""
    data, folds = trained.data, trained.data.folds.refit
    if not folds:
        return trained
    fitted = {m.name: _fit(m, data, folds, budget, x) for m, x in trained.members.items()}
    phases = [phase for x in fitted.values() for phase in x.phases]
    trained = replace(trained, phases=trained.phases + phases)
    if any(x.is_cut_short for x in fitted.values()):
        return replace(trained, warnings=[*trained.warnings, _REFIT_CUT_SHORT])
    arrays = {name: x.arrays for name, x in fitted.items()}
    predictor = _predictor(data, trained.predictor.spec.ensemble, arrays)
    if _is_worse(predictor, trained):
        return replace(trained, warnings=[*trained.warnings, _REFIT_WORSE])
    return replace(trained, predictor=predictor, served=folds)


def _fit(
    member: Member,
    data: TrainingData,
    folds: list[Fold],
    budget: Budget,
    earlier: Fitted | None = None,
) -> Fitted:
    budget = budget.part(member.name, member.time_share)
    return Fitted.load(budget.once(lambda: member.fit(data, folds, budget, earlier).output()))


def _out_of_fold(data: TrainingData, member: Member, fitted: Fitted, budget: Budget) -> Floats:
    """By the very code that will serve the member."""
    folds, alone = data.folds, Ensemble(weights={member.name: 1.0})
    outputs = np.empty((len(folds.rows), data.spec.target.n_outputs))
    for fold in np.unique(folds.folds).tolist():
        budget.callback.poll()
        arrays = fitted.arrays if fold == ALL_FOLDS else [fitted.arrays[fold]]
        scorer, places = _predictor(data, alone, {member.name: arrays}).scorer, folds.folds == fold
        outputs[places] = scorer.outputs(data.encoded[folds.rows[places]])
    return outputs


def _predictor(
    data: TrainingData, ensemble: Ensemble, arrays: dict[str, list[Arrays]]
) -> Predictor:
    spec = data.spec.model_copy(update={"ensemble": ensemble})
    return Predictor(spec, data.encoder, scorer_of(spec, member_tensors(arrays), data.module))


def _is_worse(refitted: Predictor, earlier: Trained) -> bool:
    """On rows that it has learned, and the folds before it have not."""
    data = earlier.data
    places = np.random.default_rng(0).permutation(data.folds.choosing)[:_COMPARED_ROWS]
    rows = data.folds.rows[places]
    outputs = earlier.out_of_fold[places], refitted.scorer.outputs(data.encoded[rows])
    if data.config.method and data.config.loss == "poisson":  # these are rates
        outputs = np.log(outputs[0].clip(1e-9)), np.log(outputs[1].clip(1e-9))
    before, after, of_zeros = (
        data.targets(rows).loss(torch.from_numpy(x)).item() for x in (*outputs, 0 * outputs[0])
    )
    return after > before + _SLACK * (before + of_zeros)
