"""A model that is one tree, read as rules."""

from ptarl_core.base.record import Record
from ptarl_core.classical import METHODS
from ptarl_core.classical.forest import Forest
from ptarl_core.classical.rules import Condition, as_text, leaf_conditions
from ptarl_core.errors import NotSupportedError
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.classical import ClassicalScorer
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.features import n_plain
from ptarl_core.preprocessing.target import Label


class Rule(Record):
    index: int
    """An explanation's `rule_index` names it."""
    text: str
    conditions: list[Condition]
    prediction: Label
    probabilities: dict[str, float] | None
    n_rows: int
    """Training rows that meet it."""


def rules_met(predictor: Predictor, rows: Encoded) -> list[int] | None:
    """The index of each row's rule. None unless the model is one tree."""
    scorer, method = predictor.scorer, predictor.spec.config.method
    if not (method and method.is_one_tree):
        return None
    assert isinstance(scorer, ClassicalScorer) and isinstance(scorer.estimator, Forest)
    plain = rows.first(*n_plain(predictor.spec.numbers, predictor.spec.categories))
    return list(scorer.estimator.leaves(plain)[:, 0].tolist())


def read_rules(predictor: Predictor) -> list[Rule]:
    """Every row meets exactly one, and gets its prediction."""
    scorer, spec = predictor.scorer, predictor.spec
    trees = [name for name, method in METHODS.items() if method.is_one_tree]
    if spec.config.algorithm not in trees:
        raise NotSupportedError(
            f"A model of algorithm {spec.config.algorithm!r} is not one tree, so it has no rules. "
            f"Train one with {', '.join(trees)}."
        )
    assert isinstance(scorer, ClassicalScorer) and isinstance(scorer.estimator, Forest)
    tree = scorer.estimator
    answers, target = predictor.interpret(scorer.calibrated(tree.values.toarray())), spec.target
    rules = []
    for leaf, conditions in leaf_conditions(tree, predictor.encoder.plain, predictor.features):
        prediction, probabilities = answers.values[leaf].item(), None
        shown = f"{prediction:.6g}"
        if target.classes and target.spellings and answers.probabilities is not None:
            prediction, shown = target.classes[prediction], target.spellings[prediction]
            probabilities = dict(zip(target.spellings, answers.probabilities[leaf], strict=True))
        rules.append(
            Rule(
                index=leaf,
                text=f"if {as_text(conditions)} then {target.name} = {shown}",
                conditions=conditions,
                prediction=prediction,
                probabilities=probabilities,
                n_rows=tree.sizes[leaf],
            )
        )
    return rules
