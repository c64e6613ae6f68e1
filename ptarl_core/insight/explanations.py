"""Why a row got its prediction: by prototype, exactly, and by column."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.errors import NotSupportedError, PTaRLError, quote, suggestion
from ptarl_core.insight.reasons import Explainer, in_parts
from ptarl_core.insight.tree_rules import rules_met
from ptarl_core.model.answers import Extras, Progress, RowSegment, answer_rows
from ptarl_core.model.predictor import Predictor
from ptarl_core.preprocessing.target import Label, Target
from ptarl_core.preprocessing.text import WordPart
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.schema import Cell

_N_WORDS = 8


class Interval(Record):
    lower: float
    upper: float


class PrototypePart(Record):
    index: int
    name: str
    coordinate: float
    contribution: list[float]
    """`coordinate` times the prototype's `output`. They add up to the prediction, or the logits."""


class FeaturePart(Record):
    name: str
    value: Cell
    attribution: float
    """Its Shapley value: in the target's units, or in the explained class's probability."""
    words: list[WordPart] | None = None
    """Of a text, the words and phrases that tell most, for or against the explained class."""


class Reason(Record):
    column: str
    value: Cell
    attribution: float
    """What it adds to the predicted class's probability, against the rows on the other side of the
    cut. In regression, what it adds to the mean prediction."""


class Explanation(Record):
    prediction: Label
    probabilities: dict[str, float] | None
    prototypes: list[PrototypePart] | None
    """Null for a model with no P-Space."""
    explained_class: Label | None
    """The class whose probability is split: `for_class`, or else the predicted one."""
    baseline: float
    """The mean prediction, or that class's mean probability, over the training rows. With the
    attributions of `features` it adds up to this row's."""
    features: list[FeaturePart]
    """The largest in size first."""
    threshold: float | None
    """For two classes: the probability from which the model's `positive_class` is predicted."""
    reasons_baseline: float
    """The predicted class's mean probability on the other side of the cut, or the mean prediction.
    With the attributions of all `reasons` it adds up to this row's."""
    reasons: list[Reason]
    """Every column, the strongest reason for the prediction first. With `reasons`, predict's."""
    rule_index: int | None
    """Of a single tree: the `index` of the rule that the row meets."""
    interval: Interval | None
    segment: RowSegment | None
    keep: dict[str, Any] | None


def explain(
    explainer: Explainer,
    rows: ParsedRows,
    extras: Extras,
    for_class: str | None = None,
    progress: Progress | None = None,
) -> tuple[Iterator[Explanation], list[str]]:
    """With warnings. They come one at a time: each has a number for every prototype and class."""
    predictor = explainer.predictor
    chosen = None if for_class is None else _class_to_explain(predictor.spec.target, for_class)
    answer, table = answer_rows(predictor, rows, extras), rows.table
    predicted, outputs = answer.predictions, predictor.prototype_outputs
    explained = predicted.values if chosen is None else np.full(len(answer), chosen)
    encoded, classes = predictor.encoder.encode(table), answer.target.classes
    cells = {c.name: shown_cells(table.values[c.name], c) for c in predictor.features}
    labels, segments, rules = answer.labels(), answer.segments(), rules_met(predictor, encoded)

    def explanation(part: slice, hear: Progress | None) -> Explanation:
        row, one = part.start, (encoded[part], predicted[part])
        output = explained[row] if classes else 0
        baseline, attributions = explainer.from_the_mean(*one, output, hear)
        other_side, reasons = explainer.reasons(table.take(part), *one, extras)
        probabilities = prototypes = interval = None
        if answer.target.spellings and predicted.probabilities is not None:
            probabilities = dict(
                zip(answer.target.spellings, predicted.probabilities[row], strict=True)
            )
        if outputs is not None and predicted.coordinates is not None:
            prototypes = [
                PrototypePart(
                    index=k,
                    name=predictor.prototype_names[k],
                    coordinate=r,
                    contribution=(r * outputs[k]).tolist(),
                )
                for k, r in enumerate(predicted.coordinates[row])
            ]
        if answer.intervals is not None:
            interval = Interval(lower=answer.intervals[row, 0], upper=answer.intervals[row, 1])
        features = [
            FeaturePart(
                name=name,
                value=cells[name][row],
                attribution=value,
                words=_words(predictor, name, cells[name][row], explained[row]),
            )
            for name, value in zip(cells, attributions, strict=True)
        ]
        return Explanation(
            prediction=labels[row],
            probabilities=probabilities,
            prototypes=prototypes,
            explained_class=classes[explained[row]] if classes else None,
            baseline=baseline,
            features=sorted(features, key=lambda part: -abs(part.attribution)),
            threshold=reasons.threshold,
            reasons_baseline=other_side[0],
            reasons=[Reason(**reason) for reason in reasons.of_rows[0]],
            rule_index=rules[row] if rules else None,
            interval=interval,
            segment=segments[row] if segments else None,
            keep={name: kept[row] for name, kept in answer.kept.items()} or None,
        )

    return (explanation(*part) for part in in_parts(len(answer), 1, progress)), answer.warnings


def _words(predictor: Predictor, name: str, text: Cell, chosen: float) -> list[WordPart] | None:
    encoder, spellings = predictor.encoder, predictor.spec.target.spellings
    scores = [x for x in encoder.numbers if x.column == name and x.part == "score"]
    if not scores:
        return None
    subject = spellings[int(chosen)] if spellings else None
    subjects = [x.subject for x in scores if x.text == scores[0].text]
    # Two classes have one score, and what speaks for one speaks against the other.
    against = -1.0 if len(subjects) == 1 else 0.0
    direction = np.array([1.0 if label == subject else against for label in subjects])
    return encoder.texts[scores[0].text].telling_words(str(text or ""), direction, _N_WORDS)


def _class_to_explain(target: Target, label: str) -> int:
    if not target.spellings:
        raise NotSupportedError("`for_class` needs classes, and the task is regression.")
    if (index := target.class_index(label)) is None:
        raise PTaRLError(
            f"`for_class`: the model has no class {quote(label)}. "
            + suggestion(label, target.spellings)
        )
    return index
