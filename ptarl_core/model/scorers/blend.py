"""A comparison's blend: an ensemble whose members are whole models."""

import numpy as np

from ptarl_core.model.ensemble import Ensemble, member_tensors
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.preprocessing.text import TextModel
from ptarl_core.tables.table import Floats

_LEAST_PROBABILITY = 1e-300


class BlendScorer(Scorer):
    """Its rows have each member's own inputs, side by side."""

    def __init__(self, ensemble: Ensemble, members: list[Predictor]) -> None:
        self.ensemble, self.members = ensemble, members
        tensors = ([member.tensors()] for member in members)
        self.arrays = member_tensors(dict(zip(ensemble.weights, tensors, strict=True)))

    def encoder(self) -> Encoder:
        numbers, knots, categories, texts = [], [], [], list[TextModel]()
        for part in (member.encoder for member in self.members):
            numbers += [x.model_copy(update={"text": x.text + len(texts)}) for x in part.numbers]
            knots += part.knots
            categories += part.categories
            texts += part.texts
        return Encoder(numbers, knots, categories, is_scaled=False, texts=texts)

    def score(self, rows: Encoded) -> Floats:
        answers, n, c = [], 0, 0
        for member in self.members:
            part = member.encoder
            numbers = rows.numbers[:, n : (n := n + len(part.numbers))].copy()
            categories = rows.categories[:, c : (c := c + len(part.categories))].copy()
            encoded = Encoded(np.nan_to_num(numbers) if part.is_scaled else numbers, categories)
            answers.append(member.predict_encoded(encoded).answers)
        return self.combine(answers)

    def combine(self, answers: list[Floats]) -> Floats:
        """The members' probabilities or numbers -> the blend's outputs."""
        mean = self.ensemble.combine(answers)
        return mean if mean.shape[1] == 1 else np.log(mean.clip(_LEAST_PROBABILITY))
