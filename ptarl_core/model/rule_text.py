"""A rule's splits as conditions in the user's own columns, and as a short name."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ptarl_core.classical.rules import Condition, Span, on_category, on_number
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import MISSING, OTHER, NumberFeature, meaning
from ptarl_core.tables.schema import Column

MOST_NAMED = 5
"""Categories in a name. More are counted."""

_LONGEST_WORD = 28
_N_WORDS = 3
_VAGUE = {"yes", "no", "none", "other", "unknown", "low", "medium", "high", "good", "bad"}


class RuleWriter:
    def __init__(self, encoder: Encoder, columns: list[Column]) -> None:
        self._encoder, self._columns = encoder, {column.name: column for column in columns}
        self._categories = {feature.column: feature for feature in encoder.categories}
        self._n_uses = Counter(x for feature in encoder.categories for x in feature.categories)

    def conditions(self, rule: list[Split]) -> list[Condition]:
        """One for each feature, in the order in which the rule first tests them."""
        return list(self._conditions(rule).values())

    def name(
        self, rule: list[Split], shared: Mapping[int, str] | None = None, *, in_full: bool = False
    ) -> str:
        """Such as: Month-to-month, Fiber optic, tenure <= 12.

        It is true of rows with the kinds of cell that training saw, and `in_full` of any row.
        `shared` says, by feature, what the categories that the rule lists have in common.
        """
        n_numbers, phrases = len(self._encoder.numbers), []
        for index, condition in self._conditions(rule).items():
            if index < n_numbers:
                phrases.append(self._of_number(index, condition, in_full))
            else:
                about = (shared or {}).get(index, "listed")
                allowed = self.allowed(rule, index)
                phrases.append(self._of_category(condition.column, allowed, about, in_full))
        return ", ".join(phrases) or "all rows"

    def allowed(self, rule: list[Split], feature: int) -> np.ndarray:
        """Whether each code of a categorical feature meets the rule."""
        allowed = np.ones(self._encoder.cardinalities[feature - len(self._encoder.numbers)], bool)
        for split in rule:
            if split.feature == feature:
                allowed &= np.isin(range(len(allowed)), split.codes or []) != split.negated
        return allowed

    def is_switch(self, feature: int) -> bool:
        """Whether a column of whole numbers had only 0 and 1."""
        return self._encoder.knots[feature].training_range == [0, 1]

    def _conditions(self, rule: list[Split]) -> dict[int, Condition]:
        numbers, conditions = self._encoder.numbers, {}
        for index in dict.fromkeys(split.feature for split in rule):
            if index >= len(numbers):
                category = self._encoder.categories[index - len(numbers)]
                allowed = self.allowed(rule, index)
                conditions[index] = on_category(category, self._columns[category.column], allowed)
            elif (span := self._span(rule, index)) is not None:
                column = self._columns[numbers[index].column]
                conditions[index] = on_number(numbers[index], column, span)
        return conditions

    def _span(self, rule: list[Split], index: int) -> Span | None:
        """None if the column's other conditions say it all. A date's parts are missing together."""
        numbers, span = self._encoder.numbers, Span()
        splits = [
            x
            for x in rule
            if x.codes is None and numbers[x.feature].column == numbers[index].column
        ]
        cuts = [x for x in splits if x.cut is not None and numbers[x.feature].part != "is_missing"]
        for split in splits:
            if split not in cuts and not split.negated:
                return Span(math.inf) if index == split.feature else None
            span = replace(
                span, missing=span.missing and split in cuts and split.missing != split.negated
            )
            if split in cuts and split.feature == index and split.cut is not None:
                if split.negated:
                    span = replace(span, at_most=min(span.at_most, split.cut))
                else:
                    span = replace(span, above=max(span.above, split.cut))
        if numbers[index].part == "is_missing":
            span = replace(span, at_most=0)
        return span if not cuts or any(x.feature == index for x in cuts) else None

    def _of_category(self, name: str, allowed: np.ndarray, shared: str, in_full: bool) -> str:
        feature, column = self._categories[name], _shortened(name)
        inside, outside = (np.flatnonzero(x[MISSING + 1 :]) for x in (allowed, ~allowed))
        # With no other categories about, "not female" is "male".
        is_closed = not (in_full or feature.has_rare) and (inside < feature.n_common).all()
        is_negated = allowed[OTHER] and not (is_closed and 0 < len(inside) <= len(outside))
        places, tells_missing = outside if is_negated else inside, feature.has_missing or in_full
        labels = [feature.categories[place] for place in places]
        words = [_word(label) for label in labels]
        if len(places) > MOST_NAMED or (places >= feature.n_common).any():
            words = [f"among {len(places)} {shared}"]
        elif labels and all(map(self._speaks_for_itself, labels)):
            column = ""
        if not is_negated:
            is_missing = allowed[MISSING] and (tells_missing or not words)
            text = " or ".join(words + ["missing"] * bool(is_missing))
            is_equal = column and labels and not text.startswith(f"among {len(places)} ")
            return f"{column}{' =' * bool(is_equal)} {text}".lstrip()
        words += ["missing"] * bool(not allowed[MISSING] and (feature.has_missing or not words))
        text = f"not {words[0]}" if len(words) == 1 else f"neither {' nor '.join(words)}"
        if allowed[MISSING] and tells_missing:
            return f"{_shortened(name)} missing or {text}"
        return f"{column} {text}".lstrip()

    def _of_number(self, index: int, condition: Condition, in_full: bool) -> str:
        """It starts with the column: a spreadsheet would run `-1 < x`."""
        feature = self._encoder.numbers[index]
        above, at_most, column = condition.above, condition.at_most, self._columns[feature.column]
        subject, unit = _shortened(column.name), f" {column.unit}" if column.unit else ""
        if above is None and at_most is None:
            return f"{subject} {'missing' if condition.values == [] else 'not missing'}"
        low, high = (f"{x}".removesuffix(".0") + unit for x in (above, at_most))
        bounds = " and ".join(
            [f"> {low}"] * (above is not None) + [f"<= {high}"] * (at_most is not None)
        )
        if feature.part == "score":
            return f"{subject} {self._of_words(feature, condition)} (score {bounds})"
        if feature.part != "value":
            subject = f"{feature.part.replace('_', ' ')} of {subject}"
        is_whole = column.integer and not in_full
        if is_whole and isinstance(above, float) and isinstance(at_most, float) and not at_most % 1:
            least = math.floor(above) + 1
            bounds = f"= {high}" if least == at_most else f"{least} to {high}"
        elif is_whole and self.is_switch(index):
            bounds = f"= {int(above is not None)}"
        is_missing = condition.missing and (feature.has_missing or in_full)
        return f"{subject} {bounds}{' or missing' * is_missing}"

    def _of_words(self, feature: NumberFeature, condition: Condition) -> str:
        ends = self._encoder.texts[feature.text].ends(feature.score, _N_WORDS)
        low, high = ('"' + " / ".join(words) + '"' for words in ends)
        if not all(ends):
            return "words"
        if condition.above is None or condition.at_most is None:
            return f"more like {low if condition.above is None else high}"
        return f"between {low} and {high}"

    def _speaks_for_itself(self, label: str) -> bool:
        """As `Fiber optic` does, and `Yes`, `B` and `3` do not."""
        is_word = isinstance(meaning(label), str) and sum(map(str.isalpha, label)) > 5
        is_plain = label[:1].isalpha() and _word(label) == label and label.lower() not in _VAGUE
        return is_word and is_plain and self._n_uses[label] == 1


def _word(label: str) -> str:
    """Quoted where it could be read as a part of the sentence."""
    words = set(label.lower().split())
    is_plain = "," not in label and not words & {"or", "nor", "not", "neither", "missing", "among"}
    return _shortened(label) if is_plain else f'"{_shortened(label)}"'


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_WORD else text[: _LONGEST_WORD - 3] + "..."
