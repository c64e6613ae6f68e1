"""A weighted mean of whole models' answers."""

import numpy as np

from ptarl_core.base.tensor_file import Arrays, prefixed
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.preprocessing.text import TextModel
from ptarl_core.tables.table import Floats

_LEAST_PROBABILITY = 1e-300


class BlendScorer(Scorer):
    """Its rows have each member's own inputs, side by side."""

    def __init__(self, members: list[Predictor], weights: Floats) -> None:
        self.members, self.weights = members, weights

    def encoder(self) -> Encoder:
        numbers, knots, categories, texts = [], [], [], list[TextModel]()
        for own in (member.encoder for member in self.members):
            numbers += [x.model_copy(update={"text": x.text + len(texts)}) for x in own.numbers]
            knots += own.knots
            categories += own.categories
            texts += own.texts
        return Encoder(numbers, knots, categories, is_scaled=False, texts=texts)

    def score(self, rows: Encoded) -> Floats:
        answers, n, c = [], 0, 0
        for member in self.members:
            own = member.encoder
            numbers = rows.numbers[:, n : (n := n + len(own.numbers))].copy()
            categories = rows.categories[:, c : (c := c + len(own.categories))].copy()
            encoded = Encoded(np.nan_to_num(numbers) if own.is_scaled else numbers, categories)
            answers.append(member.predict_encoded(encoded).answers)
        return self.combine(answers)

    def combine(self, answers: list[Floats]) -> Floats:
        mean = np.einsum("m,mnc->nc", self.weights, np.stack(answers))
        return mean if mean.shape[1] == 1 else np.log(mean.clip(_LEAST_PROBABILITY))

    def tensors(self) -> Arrays:
        tensors = {"weights": self.weights}
        for index, member in enumerate(self.members):
            tensors |= prefixed(f"members/{index}", member.tensors())
        return tensors
