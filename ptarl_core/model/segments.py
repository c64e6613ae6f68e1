"""Which segment a row is in, and what each prototype is called. A name is true of all its rows."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ptarl_core.model.manifest import Spec
from ptarl_core.model.rule_text import RuleWriter
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.preprocessing.features import MISSING, OTHER
from ptarl_core.tables.table import Floats, Indices

Mask = NDArray[np.bool_]
Kind = Literal["segment", "class", "extreme", "learned"]


def meets(rule: list[Split], rows: Encoded) -> Mask:
    met = np.ones(len(rows), bool)
    for split in rule:
        if split.codes is None:
            assert rows.unscaled
            x = rows.unscaled(split.feature)
            passed = np.where(np.isnan(x), split.missing, split.cut is not None and x > split.cut)
        else:
            codes = rows.categories[:, split.feature - rows.numbers.shape[1]]
            passed = np.bincount(split.codes, minlength=codes.max(initial=0) + 1)[codes] > 0
        met &= passed != split.negated
    return met


class Segments:
    def __init__(self, spec: Spec, encoder: Encoder, outputs: Floats) -> None:
        self._spec, self._encoder, self._outputs = spec, encoder, outputs
        self.writer = RuleWriter(encoder, spec.columns)
        segments = spec.segments or []
        self.rules = {
            k: x.rule for k, x in enumerate(segments) if x.label is None and not x.is_spare
        }
        self._of_class: list[int] = []
        """With no rules, a class has its segment, or else its extreme stands in as one."""
        if spec.segments is not None and not self.rules and spec.target.n_outputs > 2:
            places = {segment.label: k for k, segment in enumerate(segments)}
            self._of_class = [places.get(c, len(segments) + c) for c in range(outputs.shape[1])]

    def kind(self, k: int) -> Kind:
        if self._spec.segments is None:
            return "learned"
        if k in self._of_class:
            return "class"
        return "segment" if k < len(self._spec.segments) else "extreme"

    @cached_property
    def names(self) -> list[str]:
        return self._names(in_full=False)

    @cached_property
    def _all_names(self) -> np.ndarray:
        return np.array([self.names, self._names(in_full=True)], object).T

    def names_of(self, leads: Indices, in_full: np.ndarray) -> list[str]:
        return list(self._all_names[leads, in_full.astype(np.int64)])

    def find(self, rows: Encoded, coordinates: Floats, answers: Floats) -> Indices:
        """Each row's segment."""
        if self._of_class:
            return np.take(self._of_class, answers.argmax(axis=1))
        if not self.rules:
            return coordinates.argmax(axis=1)
        rows = self._encoder.plain_of(rows)
        met = np.column_stack([meets(rule, rows) for rule in self.rules.values()])
        # The rules in a file of format 5 or before may overlap a little.
        return np.where(met, coordinates[:, : len(self.rules)], -1).argmax(axis=1)

    def needs_full_name(self, rows: Encoded, leads: Indices) -> Mask:
        """Whether its segment's rule tests a cell of a kind that no training row had."""
        needs = np.zeros(len(rows), bool)
        for feature, is_tested in self._tested.items():
            needs |= is_tested[leads] & self._is_new(feature, rows)
        return needs

    @cached_property
    def _tested(self) -> dict[int, Mask]:
        """For each feature of any rule, whether each prototype's rule tests it."""
        tested = defaultdict[int, Mask](lambda: np.zeros(len(self._outputs), bool))
        for k, rule in self.rules.items():
            for split in rule:
                tested[split.feature][k] = True
        return tested

    def _is_new(self, feature: int, rows: Encoded) -> Mask:
        encoder = self._encoder
        if (place := feature - len(encoder.numbers)) >= 0:
            category, codes = encoder.categories[place], rows.categories[:, place]
            return (codes == MISSING) & (not category.has_missing) | (codes == OTHER) & (
                not category.has_rare
            )
        assert rows.unscaled
        number, x = encoder.numbers[feature], rows.unscaled(feature)
        is_new = np.isnan(x) & (not number.has_missing)
        if number.column in self._whole:
            is_new |= (x % 1 > 0) | (abs(x - 0.5) > 1) & self.writer.is_switch(feature)
        return is_new

    @cached_property
    def _whole(self) -> set[str]:
        return {column.name for column in self._spec.columns if column.integer}

    def _names(self, *, in_full: bool) -> list[str]:
        names = [self._name(k, in_full) for k in range(len(self._outputs))]
        counts = Counter(names)
        return [x if counts[x] == 1 else f"{x} ({k})" for k, x in enumerate(names)]

    def _name(self, k: int, in_full: bool) -> str:
        target, kind = self._spec.target, self.kind(k)
        if (rule := self.rules.get(k)) is not None:
            shared = {x.feature: self._shared(rule, x) for x in reversed(rule) if x.codes}
            return self.writer.name(rule, shared, in_full=in_full)
        if kind in ("learned", "segment"):
            return f"prototype {k}" if kind == "learned" else "spare"
        place = self._of_class.index(k) if kind == "class" else k - len(self._spec.segments or [])
        # With no segment to be in, a row has the nearer extreme.
        start = "extreme:" if self._spec.segments else "nearer the"
        if not target.spellings:
            return f"{start} {('lowest', 'highest')[place]} {target.name}"
        start = "predicted" if kind == "class" else f"{start} likeliest"
        return f"{start} {target.name} = {target.spellings[place]}"

    def _shared(self, rule: list[Split], split: Split) -> str:
        """How the model's answers for the categories that a rule lists differ from the others'."""
        target, allowed = self._spec.target, self.writer.allowed(rule, split.feature)
        is_listed = allowed != allowed[OTHER]
        near = [k for k, x in self.rules.items() if split in x or split.opposite() in x]
        takes = np.array([self.writer.allowed(self.rules[k], split.feature) for k in near])
        weights = takes.T * (np.take(self._spec.shares or [1] * len(self._outputs), near) + 1e-9)
        outcomes = np.exp(self._outputs[near]) if target.classes else self._outputs[near]
        means = weights @ outcomes / weights.sum(axis=1, keepdims=True).clip(1e-300)
        if not is_listed.any():
            return "listed"
        more, less = (x[is_listed].min(axis=0) - x[~is_listed].max(axis=0) for x in (means, -means))
        if max(more.max(), less.max()) <= 0:
            return "listed"
        if not target.spellings:
            return f"with {'high' if more[0] > 0 else 'low'} {target.name}"
        c = self._spec.positive if len(more) == 2 else int(np.maximum(more, less).argmax())
        return f"with {'more' if more[c] > 0 else 'less'} {target.name} = {target.spellings[c]}"
