"""Pickles fitted estimators for later releases to open: python -m tests.released.make_pickles NAME

With them go a job's checkpoints: one from within each phase.
"""

import gzip
import pickle
import sys
import warnings
from pathlib import Path

import pandas
from torch import nn

from ptarl_core import PTaRLClassifier, PTaRLRegressor
from ptarl_core.training.run import train
from tests.released.make import FEW_PARTS, METHODS, NETWORKS, TINY
from tests.toys import Recorder, as_file, mixed_csv, prepare, toy_csv

CHECKPOINTED = {"max_epochs": 3, "params": {"d_block": 8, "n_blocks": 1, "n_members": 2}}


class SecondEpochs(Recorder):
    def __init__(self):
        super().__init__()
        self.after_second_epochs = []

    def offer_checkpoint(self, build, *, phase_ended):
        if self.epochs and self.epochs[-1].epoch == 2:
            self.after_second_epochs.append(build())


def frame(task, n_rows, seed):
    table = pandas.read_csv(as_file(mixed_csv(task, n_rows, seed)))
    return table.drop(columns="y"), table["y"]


def answers(estimator):
    X = frame("regression", 6, seed=1)[0]
    found = {"predict": estimator.predict(X), "metrics": estimator.metrics_.validation}
    if hasattr(estimator, "classes_"):
        found["predict_proba"] = estimator.predict_proba(X)
    if estimator.algorithm == "ptarl":
        found["transform"] = estimator.transform(X)
    found["losses"] = [record.losses for record in estimator.history_]
    return {name: x.tolist() if hasattr(x, "tolist") else x for name, x in found.items()}


def main(name):
    warnings.simplefilter("ignore")
    options = {
        name: {"backbone": name, "max_epochs": 2, "params": TINY | own}
        for name, own in NETWORKS.items()
    }
    options |= {name: {"algorithm": name, "params": own} for name, own in METHODS.items()}
    own = {"backbone": nn.Sequential(nn.LazyLinear(4), nn.Tanh()), "max_epochs": 2}
    options["custom"] = own | {"recipe": "paper", "params": {"d_estimator": 4}}
    options["plain"] = options["mlp"] | {"algorithm": "backbone", "params": {"d_block": 4}}
    has_folds = "text_columns" in PTaRLRegressor().get_params()
    options["tabm"]["params"] |= FEW_PARTS if has_folds else {}
    pickles = {}
    for number, (label, given) in enumerate(options.items()):
        kind = (PTaRLRegressor, PTaRLClassifier)[number % 2]
        estimator = kind(progress=False, **given)
        estimator.fit(*frame(("regression", "multiclass")[number % 2], 80, seed=0))
        pickles[label] = pickle.dumps(estimator), answers(estimator)
    recorder = SecondEpochs()
    train(*prepare(toy_csv("regression", 60), **CHECKPOINTED), device="cpu", callback=recorder)
    content = {"estimators": pickles, "checkpoints": recorder.after_second_epochs}
    with (Path(__file__).parent / name / "pickles.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(content)))


if __name__ == "__main__":
    main(sys.argv[1])
