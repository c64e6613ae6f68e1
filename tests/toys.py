"""Small tables whose true causes are known, and quick ways to read and train on them."""

import io

import numpy as np

from ptarl_core.base.callback import Callback
from ptarl_core.config.training import TrainConfig
from ptarl_core.preprocessing.loading import load_for_training
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import inspect_table, read_page
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.plan import plan_run
from ptarl_core.training.targets import Targets

TASKS = ["binary", "multiclass", "regression"]
NARROW = {"d_block": 32, "n_blocks": 2}
SMALL = NARROW | {"n_folds": 1, "trees": False}  # one network, which is several times quicker


def toy_csv(task, n_rows=500, seed=0):
    """The target follows `a`, `b` and `colour`; some of `a` and `colour` are missing."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, n_rows))
    colour = rng.integers(3, size=n_rows)
    signal = 2 * a - b + 2 * (colour - 1) + 0.1 * rng.normal(size=n_rows)
    y = {
        "binary": np.where(signal > 0, "yes", "no"),
        "multiclass": np.digitize(signal, [-1.3, 1.3]) + 3,
        "regression": (1000 + 50 * signal).round(2),
    }[task]
    lines = ["id,a,b,noise,colour,y"]
    for i in range(n_rows):
        cell = "" if i % 50 == 7 else f"{a[i]:.4f}"
        name = "" if i % 50 == 9 else ["red", "green", "blue"][colour[i]]
        lines.append(f"r{i},{cell},{b[i]:.4f},{noise[i]:.4f},{name},{y[i]}")
    return "\n".join(lines) + "\n"


def as_file(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def prepare(content, target="y", **options):
    """The table and the config to train it with."""
    file, config = as_file(content), TrainConfig(target=target, **options)
    return load_for_training(
        file, inspect_table(file), ReadOptions(), config, features=True
    ), config


def plan_of(content, **options):
    table, config = prepare(content, **options)
    return make_plan(table, config, config.seed)


def data_of(content, **options):
    table, config = prepare(content, **options)
    plan, budget = plan_run(table, config), Budget.start(np.inf, None, None)
    return TrainingData.of(table, plan, config, budget, "cpu")


def targets_of(y, task):
    return Targets(data_of(toy_csv(task, 30)).spec, np.asarray(y))


def has_learned(model):
    test = model.card.metrics.test
    return test["r2"] > 0.75 if model.card.task == "regression" else test["accuracy"] > 0.75


class Recorder(Callback):
    def __init__(self):
        self.epochs, self.checkpoints = [], []

    def epoch_ended(self, record):
        self.epochs.append(record)

    def offer_checkpoint(self, build, *, phase_ended):
        self.checkpoints.append(build())


def mixed_csv(task, n_rows=400, seed=0):
    """Every type of column: dates, flags, many categories, missing cells, a constant with gaps."""
    rng = np.random.default_rng(seed)
    lines = toy_csv(task, n_rows, seed).splitlines()
    rows = ["when,day,flag,city,seen," + lines[0]]
    for line in lines[1:]:
        when = np.datetime64("1968-01-01T00:00:00") + rng.integers(60 * 365 * 86_400)
        day = "" if rng.random() < 0.05 else np.datetime64("2023-06-01") + rng.integers(600)
        flag, city = ["false", "true"][rng.integers(2)], f"c{int(rng.exponential(6))}"
        rows.append(f"{when},{day},{flag},{city},{['', '7'][rng.integers(2)]},{line}")
    return "\n".join(rows) + "\n"


def json_rows(content):
    file = as_file(content)
    return read_page(file, inspect_table(file), 0, 10**9)


def as_csv(columns):
    cells = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [columns, *cells]) + "\n"
