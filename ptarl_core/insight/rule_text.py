"""A rule's splits as conditions in the user's own columns, and as a short name."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from ptarl_core.classical.rules import Condition, Span, on_category, on_number
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import meaning
from ptarl_core.tables.cells.conversion import label_cell
from ptarl_core.tables.schema import Column

_LONGEST_WORD = 28
_MOST_NAMED = 3
_VAGUE = {"yes", "no", "none", "other", "unknown", "low", "medium", "high", "good", "bad"}


class RuleWriter:
    def __init__(
        self, encoder: Encoder, columns: list[Column], named: dict[str, list[str]] | None = None
    ) -> None:
        """`named` has each column's categories that `name` and `restated` may tell of."""
        self._encoder, self._columns = encoder, {column.name: column for column in columns}
        self._categories = {feature.column: feature for feature in encoder.categories}
        for name, labels in (named or {}).items():
            if labels != (feature := self._categories[name]).categories:
                changes = {"categories": labels, "has_rare": True}
                self._categories[name] = feature.model_copy(update=changes)
        self._n_uses = Counter(x for feature in encoder.categories for x in feature.categories)

    def conditions(self, rule: list[Split]) -> list[Condition]:
        """One for each feature, in the order in which the rule first tests them."""
        encoder, spans, allowed = self._encoder, dict[int, Span](), dict[int, np.ndarray]()
        for split in rule:
            if split.codes is not None:
                size = encoder.cardinalities[split.feature - len(encoder.numbers)]
                passes = np.isin(range(size), split.codes) != split.negated
                allowed[split.feature] = allowed.get(split.feature, True) & passes
            else:
                spans[split.feature] = _narrowed(spans.get(split.feature, Span()), split)
        self._fold_flags(spans)
        conditions = []
        for index in dict.fromkeys(split.feature for split in rule):
            if index in spans:
                number = encoder.numbers[index]
                conditions.append(on_number(number, self._columns[number.column], spans[index]))
            elif index in allowed:
                category = encoder.categories[index - len(encoder.numbers)]
                conditions.append(
                    on_category(category, self._columns[category.column], allowed[index])
                )
        return conditions

    def restated(self, condition: Condition) -> Condition:
        """On a categorical column, with the categories that are not named among the rare."""
        feature, column = self._categories[condition.column], self._columns[condition.column]
        values = set(condition.values or [])
        passes = [label_cell(label, column) in values for label in feature.categories]
        takes_rare = bool(condition.unseen) or sum(passes) < len(values)
        return on_category(feature, column, np.array([takes_rare, condition.missing, *passes]))

    def name(self, conditions: list[Condition]) -> str:
        """Such as: Month-to-month, Fiber optic, tenure <= 12."""
        return ", ".join(map(self._phrase, conditions)) or "all rows"

    def _fold_flags(self, spans: dict[int, Span]) -> None:
        """`x is not missing and (x <= 3 or missing)` is `x <= 3`."""
        numbers = self._encoder.numbers
        for flag in [i for i in spans if numbers[i].part == "is_missing" and spans[i].at_most < 1]:
            if others := [
                i for i in spans if i != flag and numbers[i].column == numbers[flag].column
            ]:
                spans.update({i: replace(spans[i], missing=False) for i in others})
                del spans[flag]

    def _phrase(self, condition: Condition) -> str:
        column = shortened(condition.column)
        if (feature := self._categories.get(condition.column)) is None:
            return self._number_phrase(condition).replace(condition.column, column, 1)
        meant = {meaning(str(value)) for value in condition.values or []}
        inside = [label for label in feature.categories if meaning(label) in meant]
        outside = [label for label in feature.categories if meaning(label) not in meant]
        if feature.has_missing:
            (inside if condition.missing else outside).append("missing")
        is_negated = 0 < len(outside) < len(inside)
        labels = outside if is_negated else inside
        words = [shortened(label) for label in labels[:_MOST_NAMED]]
        words += [f"{len(labels) - len(words)} more"] * (len(labels) > len(words))
        text = " or ".join(words) or "rare"
        if is_negated:
            text = f"not {text}" if len(words) == 1 else f"neither {' nor '.join(words)}"
        if labels and all(map(self._speaks_for_itself, labels)):
            return text
        return f"{column} {text}" if is_negated else f"{column} = {text}"

    def _number_phrase(self, condition: Condition) -> str:
        """It starts with the column: a spreadsheet would run `-1 < x`."""
        text, above, at_most = condition.text, condition.above, condition.at_most
        if text.endswith(" or missing)") and condition.missing:
            text = text[1:].removesuffix(" or missing)")
        if above is None or at_most is None:
            return text
        low, _, rest = text.partition(" < ")
        subject, _, high = rest.rpartition(" <= ")
        is_whole = self._columns[condition.column].integer
        if is_whole and isinstance(above, float) and isinstance(at_most, float) and not at_most % 1:
            least = math.floor(above) + 1
            return f"{subject} = {high}" if least == at_most else f"{subject} {least} to {high}"
        return f"{subject} > {low} and <= {high}"

    def _speaks_for_itself(self, label: str) -> bool:
        """As `Fiber optic` does, and `Yes`, `B` and `3` do not."""
        is_word = isinstance(meaning(label), str) and sum(map(str.isalpha, label)) > 5
        return is_word and self._n_uses[label] == 1 and label.lower() not in _VAGUE


def _narrowed(span: Span, split: Split) -> Span:
    assert split.cut is not None and split.threshold is not None
    missing = span.missing and (split.threshold < 0) != split.negated  # it is encoded as 0
    if split.negated:
        return replace(span, at_most=min(span.at_most, split.cut), missing=missing)
    return replace(span, above=max(span.above, split.cut), missing=missing)


def distinct(names: list[str]) -> list[str]:
    return [x if names.count(x) == 1 else f"{x} ({k})" for k, x in enumerate(names)]


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_WORD else text[: _LONGEST_WORD - 3] + "..."
