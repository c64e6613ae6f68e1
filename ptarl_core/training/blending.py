"""A comparison's last candidate: a mean of the others, weighted on their validation answers."""

import time
from collections.abc import Callable

import numpy as np

from ptarl_core.insight.held_out import BlendHeldOut, HeldOut, reopen
from ptarl_core.insight.scoring import Scored
from ptarl_core.model.file import Model
from ptarl_core.model.manifest import ModelCard, Spec, TrainingSummary
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.tables.table import Floats, Table
from ptarl_core.training.assessment import fit_decisions, scores_of
from ptarl_core.training.card import of_predictor
from ptarl_core.training.description import Fit

_N_PICKS = 20
_CELLS = 500_000
_LEAST_GAIN = 2e-4  # of the loss, that each member must bring
_NOTE = (
    "The weights were fitted on the validation rows, which flatters those scores. Each member "
    "answered the test rows by parts of it that did not learn from them."
)


def blend_models(table: Table, models: list[Model], seconds_left: Callable[[], float]) -> Fit:
    """`models` are of this table, problem and seed. `seconds_left` may raise to end the work."""
    started, candidates = time.monotonic(), []
    for model in models:
        seconds_left()
        candidates.append(reopen(model.predictor, table))
    plan = candidates[0].plan
    rows = plan.sample("validation", max(1000, _CELLS // plan.target.n_outputs))
    weights = _pick([candidate.scored(rows) for candidate in candidates])
    # Whose inputs come first speaks for the blend in warnings, so that is who has seen most.
    kept = sorted(np.flatnonzero(weights), key=lambda i: -len(candidates[i].folds.rows))
    members = [candidates[i] for i in kept]

    scorer, first = BlendScorer([m.predictor for m in members], weights[kept]), members[0]
    encoder, own = scorer.encoder(), first.predictor.spec
    unused = dict.fromkeys(("recipe", "backbone", "max_epochs"))
    spec = Spec(
        config=own.config.model_copy(update=unused | {"algorithm": "blend", "params": {}}),
        target=own.target,
        columns=own.columns,
        numbers=encoder.numbers,
        categories=encoder.categories,
        inputs=None,
        positive=own.positive,
        members=[member.predictor.spec for member in members],
    )
    blend: HeldOut = BlendHeldOut.of(Predictor(spec, encoder, scorer), members)
    blend = blend.amended(**fit_decisions(blend.predictor, plan, rows, blend.predict))
    seconds = time.monotonic() - started + sum(models[i].card.training.seconds for i in kept)
    card = ModelCard(
        **of_predictor(blend.predictor),
        blend={models[i].card.algorithm: weights[i] for i in np.argsort(-weights)[: len(kept)]},
        ignored_columns=plan.ignored,
        metrics=scores_of(blend.scored, plan),
        phase1_metrics=None,
        metrics_of="held_out_folds" if len(first.folds.held) > 1 else "this_model",
        metrics_note=_NOTE,
        training=TrainingSummary(
            device="cpu",
            seconds=round(seconds, 3),
            n_rows={part: len(rows) for part, rows in plan.rows.items()},
            n_learned_rows=len(blend.folds.rows),
            phases=[],
        ),
        warnings=list(dict.fromkeys(text for i in kept for text in models[i].card.warnings)),
    )
    return Fit(Model(blend.predictor, card), blend, blend, None, seconds_left)


def _pick(scored: list[Scored]) -> Floats:
    """Ensemble selection (Caruana et al. 2004): again and again, add whichever helps most."""
    first = scored[0]
    has_classes = first.probabilities is not None
    answers = [np.asarray(own.probabilities if has_classes else own.values) for own in scored]

    def loss(mean: Floats) -> float:
        values, probabilities = (first.values, mean) if has_classes else (mean, None)
        return Scored(first.spec, first.y, values, probabilities, None, first.weights).loss()

    counts, total, tried = np.zeros(len(scored)), np.zeros_like(answers[0]), []
    for n in range(1, _N_PICKS + 1):
        n_members = np.count_nonzero(counts) + (counts == 0)
        prices = [loss((total + own) / n) for own in answers] * (1 + _LEAST_GAIN * n_members)
        counts[best := prices.argmin()] += 1
        total = total + answers[best]
        tried.append((prices[best], counts / n))
    return min(tried, key=lambda pair: pair[0])[1]
