import warnings
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, hstack
from scipy.special import softmax

from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.base.threads import one_blas_thread
from ptarl_core.classical.base import FOR_MEANS, Estimator, FitData, Method, MethodFit
from ptarl_core.classical.cart import sklearn_answers
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)
_MAX_DENSE_COLUMNS = 200


class LinearParams(Record):
    l2: float | None = Field(None, gt=0, le=1e9)
    """The penalty on the weights. If left out, the validation rows choose it."""


class LinearEstimator(Estimator):
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def answer(self, rows: Encoded) -> Floats:
        sums = self.sums(rows)
        if "is_rate" in self._arrays:
            return np.exp(sums)
        return softmax(sums, axis=1) if sums.shape[1] > 1 else sums

    def sums(self, rows: Encoded) -> Floats:
        weights, n_numbers = self._arrays["weights"], rows.numbers.shape[1]
        sums = np.einsum("nf,fc->nc", rows.numbers, weights[:n_numbers]) + self._arrays["bias"]
        for codes in (rows.categories + self._arrays["starts"][:-1] + n_numbers).T:
            sums += weights[codes]
        return sums

    def arrays(self) -> Arrays:
        return self._arrays


class Linear(Method):
    """Ridge, logistic or Poisson regression, on standardised numbers and one-hot categories."""

    Params = LinearParams
    losses = FOR_MEANS
    scaling = "standard"
    extrapolates = True
    time_weight = 0.5
    search_space: ClassVar[SearchSpace] = {"l2": Range(1e-3, 1e4, log=True)}

    def fit(self, data: FitData, params: LinearParams) -> MethodFit:
        starts = np.cumsum([0, *data.cardinalities])
        matrix, held = _one_hot(data.train.x, starts), data.validation
        penalties = _PENALTIES if held and not params.l2 else (params.l2 or 1.0,)
        tried = []
        for penalty in penalties:
            fitted = self._fit(data, matrix, starts, penalty)
            tried.append((held.loss(fitted.estimator.answer(held.x)) if held else 0.0, fitted))
            is_past_best = len(tried) > 1 and tried[-1][0] > tried[-2][0]
            if not data.goes_on(len(tried), len(penalties)) or is_past_best:
                break
        return min(tried, key=lambda pair: pair[0])[1]

    def load(self, arrays: Arrays) -> Estimator:
        return LinearEstimator(arrays)

    def _fit(self, data: FitData, matrix: Any, starts: np.ndarray, penalty: float) -> MethodFit:
        from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

        model = (
            LogisticRegression(C=1 / penalty, max_iter=500) if data.has_classes else Ridge(penalty)
        )
        flags = {}
        if data.loss == "poisson":
            model = PoissonRegressor(alpha=penalty / len(data.train.y), max_iter=500)
            flags["is_rate"] = np.array([True])
        with warnings.catch_warnings(), one_blas_thread():
            warnings.simplefilter("ignore")  # the validation rows judge a fit that stopped early
            model.fit(matrix, data.train.y, data.train.weights)
        weights, bias = np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)
        first = (data.n_outputs - len(bias), 0)  # of two classes, only the second has weights
        arrays = {"weights": np.pad(weights, ((0, 0), first)), "bias": np.pad(bias, first)}
        return MethodFit(
            self.load(arrays | flags | {"starts": starts}),
            lambda rows: sklearn_answers(model, _one_hot(rows, starts)),
            {"l2": penalty},
        )


def _one_hot(rows: Encoded, starts: np.ndarray) -> Any:
    codes = rows.categories + starts[:-1]
    parts = np.ones(codes.size), codes.ravel(), np.arange(len(rows) + 1) * codes.shape[1]
    indicators = csr_array(parts, (len(rows), starts[-1]))
    if starts[-1] <= _MAX_DENSE_COLUMNS:
        return np.hstack([rows.numbers, indicators.toarray()])
    return hstack([csr_array(rows.numbers.astype(np.float64)), indicators], "csr")
