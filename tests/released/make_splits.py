"""Models of each kind of split, from a release whose files held no held-out rows.

It was run once, against that release: python -m tests.released.make_splits 5
"""

import gzip
import pickle
import sys
from pathlib import Path

from ptarl_core.training.run import train
from tests.toys import mixed_csv, prepare

TINY = {"n_blocks": 1, "d_block": 8, "d_estimator": 4, "n_bins": 4, "d_embedding": 2}
FOLDS = {"max_epochs": 1, "params": TINY | {"n_members": 2, "n_folds": 2, "trees": False}}
OPTIONS = {
    "time": {"algorithm": "linear", "time_column": "when"},
    "time, no test": {"algorithm": "linear", "time_column": "when", "hold_out_test": False},
    "group": FOLDS | {"group_column": "city"},
    "column": FOLDS | {"split_column": "part", "weight_column": "w"},
    "no test": FOLDS | {"hold_out_test": False, "seed": 3, "text_columns": ["colour"]},
}


def table_of(name):
    head, *lines = mixed_csv(
        "multiclass" if name in ("group", "no test") else "regression", 90
    ).splitlines()
    parts = ["train", "validation", "train", "test"]
    rows = [f"{parts[i % 4]},{i % 5},{line}" for i, line in enumerate(lines)]
    return prepare("\n".join([f"part,w,{head}", *rows]), **OPTIONS[name])


if __name__ == "__main__":
    files = {name: train(*table_of(name), device="cpu").to_bytes() for name in OPTIONS}
    path = Path(__file__).parent / sys.argv[1] / "splits.gz"
    path.write_bytes(gzip.compress(pickle.dumps(files)))
