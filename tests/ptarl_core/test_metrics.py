import math

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

from ptarl_core.insight.metrics import classification_metrics, regression_metrics
from ptarl_core.training.calibration import fit_threshold
from ptarl_core.training.ensemble import fit_weights
from tests.toys import targets_of


def test_regression_metrics():
    metrics = regression_metrics(np.array([1.0, 2, 3]), np.array([1.0, 2, 6]))
    assert metrics == pytest.approx({"rmse": math.sqrt(3), "mae": 1, "r2": -3.5})
    assert regression_metrics(np.ones(2), np.ones(2))["r2"] is None


def test_classification_metrics():
    second = np.array([0.1, 0.7, 0.7, 0.9])
    y, probabilities = np.array([0, 0, 1, 1]), np.stack([1 - second, second], axis=1)
    assert classification_metrics(y, probabilities.argmax(1), probabilities) == pytest.approx(
        {
            "accuracy": 0.75,
            "log_loss": -math.log(0.9 * 0.3 * 0.7 * 0.9) / 4,
            "roc_auc": 3.5 / 4,
            "average_precision": (1 + 2 / 3) / 2,
            "f1_macro": (2 / 3 + 4 / 5) / 2,
            "calibration_error": (0.1 + 0.2) / 2,
        }
    )
    assert classification_metrics(y[:2], y[:2], probabilities[:2])["roc_auc"] is None


def test_the_temperature_undoes_overconfidence():
    torch.manual_seed(0)
    logits = torch.randn(20_000, 3)
    y = torch.multinomial(logits.softmax(1), 1)[:, 0]
    ensemble = fit_weights({"network": 4 * logits.double().numpy()}, targets_of(y, "multiclass"))
    assert ensemble.weights["network"] == pytest.approx(0.25, rel=0.05)


def test_the_threshold_parts_the_classes():
    assert fit_threshold(
        np.arange(4) == 3, np.array([0.01, 0.02, 0.1, 0.3]), None
    ) == pytest.approx(0.2)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_scores_are_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    probabilities = rng.integers(1, 5, (300, n_classes)) * 1.0  # with many ties
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    y, weights, chosen = rng.integers(n_classes, size=300), rng.random(300), probabilities.argmax(1)
    ours = classification_metrics(y, chosen, probabilities, weights)
    own = slice(1, 2) if n_classes == 2 else slice(None)
    truth, scores = np.eye(n_classes)[y][:, own], probabilities[:, own]
    theirs = {
        "roc_auc": reference.roc_auc_score(truth, scores, sample_weight=weights),
        "average_precision": reference.average_precision_score(
            truth, scores, sample_weight=weights
        ),
        "f1_macro": reference.f1_score(y, chosen, average="macro", sample_weight=weights),
        "log_loss": reference.log_loss(y, probabilities, sample_weight=weights),
    }
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)
