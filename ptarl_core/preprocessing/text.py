"""Free text as a few numbers: a linear model's scores on the TF-IDF of its words and phrases."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ptarl_core.base.record import Record
from ptarl_core.tables.polling import poll
from ptarl_core.tables.table import Categories, Floats, Indices

_LONGEST_PHRASE = 3
_MAX_CHARACTERS = 20_000
# Thai, kana and Chinese characters have no spaces between words, so each counts as one.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0900-\u0dff"  # \w leaves out the vowel signs of Indic scripts
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+|[!?\U0001f300-\U0001faff]")


class WordPart(Record):
    text: str
    score: float
    """What it adds to the text's score, which the model then reads as a number."""


def terms_of(text: str) -> Iterator[str]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold())
    for length in range(1, _LONGEST_PHRASE + 1):
        for start in range(len(words) - length + 1):
            yield " ".join(words[start : start + length])


@dataclass(frozen=True)
class Vocabulary:
    terms: list[str]
    """The words and phrases that stand in at least two training texts."""
    rarities: NDArray[np.float32]
    """Inverse document frequencies."""

    def vector(self, text: str) -> tuple[Indices, Floats]:
        """The known terms' places, and their TF-IDF, of length 1."""
        poll()
        counts = Counter(map(self._places.get, terms_of(text)))
        counts.pop(None, None)
        places = np.fromiter(counts, np.int64, len(counts))
        values = (1 + np.log(list(counts.values()))) * self.rarities[places]
        return places, values / (np.linalg.norm(values) or 1)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}


@dataclass(frozen=True)
class TextModel:
    vocabulary: Vocabulary
    weights: NDArray[np.float32]
    """(n_terms + 1, n_scores). The last row is the score of an empty text."""

    def scores(self, texts: Categories) -> Floats:
        """(n_rows, n_scores)"""
        if isinstance(texts, ScoredTexts):
            return texts.scores
        used, rows = np.unique(texts.codes, return_inverse=True)
        scores = [self.scores_of(texts.labels[code] if code >= 0 else "") for code in used]
        return np.reshape(scores, (len(used), self.weights.shape[1]))[rows]

    def scores_of(self, text: str) -> Floats:
        places, values = self.vocabulary.vector(text)
        return np.einsum("t,ts->s", values, self.weights[places]) + self.weights[-1]

    def telling_words(self, text: str, direction: Floats, most: int) -> list[WordPart]:
        """`direction` weighs the scores into one."""
        places, values = self.vocabulary.vector(text)
        parts = values * (self.weights[places] @ direction)
        order = np.argsort(-np.abs(parts), kind="stable")[:most]
        return [WordPart(text=self.vocabulary.terms[places[i]], score=parts[i]) for i in order]

    def ends(self, score: int, most: int) -> tuple[list[str], list[str]]:
        """The words that do most to lower a score, and to raise it. Each is in several texts."""
        terms, rarities = self.vocabulary.terms, self.vocabulary.rarities
        is_word = np.array([" " not in term and len(term) > 1 for term in terms], bool)
        # The rarest term is in two texts, so one that is ln 2 less rare is in five.
        is_common = rarities <= rarities.max(initial=0) - np.log(2) + 1e-5
        pulls = self.weights[:-1, score] * rarities * np.exp(-rarities / 4) * is_word * is_common
        low, high = ([terms[i] for i in np.argsort(x)[:most] if x[i] < 0] for x in (pulls, -pulls))
        return low, high


@dataclass(frozen=True)
class ScoredTexts(Categories):
    """A training table's texts. No row's scores come from a model that learned that row."""

    scores: Floats
    model: TextModel
    subjects: list[str | None]
    """For each score the class that it speaks for; None for a number."""

    def __getitem__(self, rows: Indices | slice) -> "ScoredTexts":
        parts = self.scores[rows], self.model, self.subjects
        return ScoredTexts(self.codes[rows], self.labels, *parts)
