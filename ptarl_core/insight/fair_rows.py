"""The rows on which two models can be compared, with answers that neither has from memory."""

from dataclasses import dataclass, replace

import numpy as np

from ptarl_core.errors import counted
from ptarl_core.insight.evaluation import Answered
from ptarl_core.model.file import Model
from ptarl_core.model.fingerprints import find_learned
from ptarl_core.model.held_out import HeldOutPart
from ptarl_core.model.scorers.blend import BlendScorer
from ptarl_core.preprocessing.features import FIRST_CATEGORY
from ptarl_core.tables.table import Categories, Indices

_AHEAD = 0.05  # of a period's rows. Fewer may be twins by chance.


@dataclass(frozen=True)
class _Side:
    """One model, and what it knows of each labelled row."""

    model: Model
    answered: Answered
    is_learned: np.ndarray
    """True too where that cannot be told."""
    is_relabelled: np.ndarray
    places: Indices
    """In its training table, or -1."""

    @classmethod
    def of(cls, model: Model, answered: Answered) -> "_Side":
        predictor, y, rows = model.predictor, answered.scored.y, answered.rows
        if isinstance(predictor.scorer, BlendScorer):  # whose hashes are its first member's
            predictor = predictor.scorer.members[0]
        asked = answered.table, [column.name for column in predictor.features], y, rows
        if model.held_out and model.held_out.keys is not None:
            places, is_relabelled = find_learned(model.held_out.keys, *asked)
            return cls(model, answered, places >= 0, is_relabelled, places)
        none, sample = np.zeros(len(y), bool), model.reference and model.reference.fingerprints
        is_learned = sample.may_hold(*asked, len(model.card.classes or [])) if sample else ~none
        return cls(model, answered, is_learned, none, np.full(len(y), -1))

    def out_of_fold(self, other: "_Side") -> tuple[Answered, np.ndarray]:
        """With a fold's answer for each learned row that has a fair one, and which rows do."""
        answered, is_replaced = self.answered, np.zeros(len(self.places), bool)
        scored, leads = answered.scored, answered.leads
        for part, suits in self._parts(other):
            if not (here := suits & np.isin(self.places, part.rows)).any():
                continue
            order = np.argsort(part.rows)
            held = part[order[part.rows.searchsorted(self.places * here, sorter=order)]]
            found, is_replaced = held.predictions(answered.predictor), is_replaced | here
            scored = replace(scored, values=np.where(here, found.values, scored.values))
            if found.probabilities is not None and scored.probabilities is not None:
                probabilities = np.where(here[:, None], found.probabilities, scored.probabilities)
                scored = replace(scored, probabilities=probabilities)
            if leads is not None and held.leads is not None:
                leads = np.where(here, held.leads, leads)
        return answered._replace(scored=scored, leads=leads), is_replaced

    def _parts(self, other: "_Side") -> list[tuple[HeldOutPart, np.ndarray]]:
        """Each with the rows for which its folds know as much as the other model does."""
        held, split, suits = self.model.held_out, self.model.card.split, self.places >= 0
        if not (held and split and suits.any()):
            return []
        if split.by == "time":  # a backtest has seen nothing of its own period
            folds = held.folds[self.places]
            for fold in np.unique(folds[suits]):
                if other.is_learned[inside := suits & (folds == fold)].mean() > _AHEAD:
                    suits = suits & (~inside | other.is_learned)
        is_known = suits & other.knows_entities() & ~other.is_learned & (split.by == "group")
        return [(x, is_known if k == "known" else suits & ~is_known) for k, x in held.parts.items()]

    def is_outdated(self) -> np.ndarray:
        held = self.model.held_out
        return (self.places >= 0) & (self.places < (held.changed_at if held else 0))

    def knows_entities(self) -> np.ndarray:
        encoder, answered = self.model.predictor.encoder, self.answered
        for name in (feature.column for feature in encoder.categories if feature.is_entity):
            if isinstance(ids := answered.table.values[name][answered.rows], Categories):
                return encoder.codes_in(name, ids) >= FIRST_CATEGORY
        return np.zeros(len(answered.rows), bool)


def fair_rows(
    models: tuple[Model, Model], answered: Answered, other: Answered
) -> tuple[Answered, Answered, int, str]:
    """Both on those rows, how many of them were answered out of fold, and all that in words."""
    one, two = _Side.of(models[0], answered), _Side.of(models[1], other)
    (ours, has_ours), (theirs, has_theirs) = one.out_of_fold(two), two.out_of_fold(one)
    is_old = one.is_learned & two.is_learned
    is_fair = (has_ours | ~one.is_learned) & (has_theirs | ~two.is_learned)
    # Old rows would water down what the new ones show, unless their labels are what is new.
    if (is_old & (one.is_relabelled | two.is_relabelled)).sum() <= (~is_old).sum():
        is_fair &= ~is_old
    is_outdated = one.is_outdated() | two.is_outdated()
    is_fair &= ~is_outdated
    rows, n_out_of_fold = np.flatnonzero(is_fair), int((is_fair & (has_ours | has_theirs)).sum())
    used = {
        "that neither model learned": len(rows) - n_out_of_fold,
        "that a model learned, as answered by a part of it that did not": n_out_of_fold,
    }
    left_out = {
        "that both learned": (is_old & ~is_fair).sum(),
        "from before the rows changed": (~is_old & is_outdated).sum(),
        "that one learned, and has no fair out-of-fold answer for": (
            ~(is_old | is_outdated | is_fair)
        ).sum(),
    }
    summary = f"Judged on {_told(used) or '0 rows'}."
    if len(rows) < len(is_fair):
        summary += f" Left out: {_told(left_out)}."
    if any((side.is_learned & (side.places < 0)).any() for side in (one, two)):
        summary += (
            " A model that an earlier release trained cannot always tell which rows it learned, so "
            "those in doubt count as learned."
        )
    return _on(ours, rows), _on(theirs, rows), n_out_of_fold, summary


def _told(counts: dict[str, int]) -> str:
    return ", and ".join(f"{counted(n, 'row')} {which}" for which, n in counts.items() if n)


def _on(answered: Answered, rows: Indices) -> Answered:
    leads = None if answered.leads is None else answered.leads[rows]
    return answered._replace(scored=answered.scored[rows], leads=leads, rows=answered.rows[rows])
