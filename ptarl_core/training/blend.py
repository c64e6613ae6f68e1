"""A comparison's last candidate: an ensemble of the others, weighed on their validation answers."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ptarl_core.model.background import Background
from ptarl_core.model.ensemble import Ensemble
from ptarl_core.model.file import Model
from ptarl_core.model.held_out import HeldOut
from ptarl_core.model.manifest import Importance, ModelCard, Spec, TrainingSummary
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Floats, Indices, Table
from ptarl_core.training.calibration import fit_decisions
from ptarl_core.training.data import loss_weights, scaled_targets, target_scaling
from ptarl_core.training.ensemble import choose_members
from ptarl_core.training.plan import plan_run
from ptarl_core.training.report.card import card_fields
from ptarl_core.training.report.scores import part_of, scores_of
from ptarl_core.training.targets import Targets

_LEAST_GAIN = 2e-4  # of the loss, that each member must bring
_NOTE = (
    "The weights were fitted on the validation rows, which flatters those scores. Each member "
    "answered the test rows by parts of it that did not learn from them."
)


def blend_models(table: Table, models: list[Model], poll: Callable[[], None]) -> Model:
    """`models` are of this table, problem and seed. `poll` may raise to end the work."""
    started, first = time.monotonic(), models[0].predictor.spec
    plan = plan_run(table, first.config)
    held = {str(model.card.algorithm): model.held_out_of(table) for model in models}
    unused = dict.fromkeys(("recipe", "backbone", "max_epochs"))
    config = first.config.model_copy(update=unused | {"algorithm": "blend", "params": {}})
    spec = Spec(
        config=config,
        target=first.target,
        columns=first.columns,
        numbers=[],
        categories=[],
        inputs=None,
        ensemble=Ensemble(weights={}),
        positive=first.positive,
    )
    poll()
    weights = _weigh(spec, plan, *_answers(held, "validation")).weights
    # Whose inputs come first speaks for the blend in warnings, so that is who has seen most.
    kept = [model for model in models if weights.get(model.card.algorithm)]
    kept.sort(key=lambda m: (-len(m.predictor.features), -(m.card.training.n_learned_rows or 0)))
    ensemble = Ensemble(weights={m.card.algorithm: weights[m.card.algorithm] for m in kept})
    scorer = BlendScorer(ensemble, [model.predictor for model in kept])
    encoder = scorer.encoder()
    changes = {"numbers": encoder.numbers, "categories": encoder.categories, "ensemble": ensemble}
    members = [model.predictor.spec for model in kept]
    spec = spec.model_copy(update=changes | {"members": members, "columns": members[0].columns})
    predictor = Predictor(spec, encoder, scorer)

    def answer(part: str) -> tuple[Indices, Predictions]:
        rows, answers = _answers(held, part)
        return rows, predictor.interpret(scorer.combine([answers[x] for x in ensemble.weights]))

    predictor = predictor.amended(**fit_decisions(predictor, plan, *answer("validation")))
    lead = held[kept[0].card.algorithm]
    answered = {k: answer(k) for k in lead.parts if all(k in x.parts for x in held.values())}
    parts = {k: part_of(predictor, plan, k, x, found) for k, (x, found) in answered.items()}
    held_out, cards = replace(lead, parts=parts), [m.card for m in kept]
    seconds = time.monotonic() - started + sum(card.training.seconds for card in cards)
    card = ModelCard(
        **card_fields(predictor, plan),
        blend=dict(sorted(ensemble.weights.items(), key=lambda item: -item[1])),
        metrics=scores_of(predictor, held_out, plan),
        phase1_metrics=None,
        metrics_of=cards[0].metrics_of,
        metrics_note=_NOTE,
        feature_importance=_importance(cards, ensemble),
        training=TrainingSummary(
            device="cpu",
            seconds=round(seconds, 3),
            n_rows=cards[0].training.n_rows,
            n_learned_rows=cards[0].training.n_learned_rows,
            phases=[],
        ),
        warnings=list(dict.fromkeys(text for card in cards for text in card.warnings)),
    )
    no_pspace = {"coordinates": None, "leads": None, "network_coordinates": None}
    reference = kept[0].reference and kept[0].reference.model_copy(update=no_pspace)
    background = Background.of(predictor, table, plan.labelled_rows(), plan.weights)
    return Model(predictor, card, reference=reference, held_out=held_out, background=background)


def _answers(held: dict[str, HeldOut], part: str) -> tuple[Indices, dict[str, Floats]]:
    """The rows of that part that every candidate answered, and each one's answers."""
    parts = {name: x.parts[part] for name, x in held.items()}
    rows = reduce(np.intersect1d, (x.rows for x in parts.values()))
    return rows, {k: x.answers[np.isin(x.rows, rows)].astype(np.float64) for k, x in parts.items()}


def _weigh(spec: Spec, plan: Plan, rows: Indices, answers: dict[str, Floats]) -> Ensemble:
    """By the loss of the mean probabilities or numbers, on the scale on which networks learn."""
    spec = spec.model_copy(update=target_scaling(plan, spec.config, plan.labelled_rows()))
    weights = loss_weights(plan, spec.config, plan.rows["train"])
    targets = Targets(spec, scaled_targets(plan.y, spec), weights)[rows]

    def as_outputs(mean: Tensor) -> Tensor:
        if spec.link != "identity" or spec.target.classes:
            mean = torch.log(mean.clamp_min(1e-300) + (spec.link == "log1p"))
        return (mean - spec.target_mean) / spec.target_scale

    return choose_members(answers, dict.fromkeys(answers, _LEAST_GAIN), targets, as_outputs)


def _importance(cards: list[ModelCard], ensemble: Ensemble) -> list[Importance] | None:
    """The members', weighted."""
    totals: dict[str, float] = {}
    for card, weight in zip(cards, ensemble.weights.values(), strict=True):
        if card.feature_importance is None:
            return None
        for item in card.feature_importance:
            totals[item.name] = totals.get(item.name, 0.0) + weight * item.importance
    found = [Importance(name=name, importance=total) for name, total in totals.items()]
    return sorted(found, key=lambda item: -item.importance)
