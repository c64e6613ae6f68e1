"""Estimators that earlier releases pickled, and jobs that they left half done."""

import gzip
import pickle
import pickletools
from pathlib import Path

import pytest
from sklearn.base import clone

from app.store import attempts
from tests.app.in_process import serving
from tests.released.make_pickles import CHECKPOINTED, answers
from tests.released.test_upgrades import assert_holds
from tests.toys import toy_csv

pytestmark = [
    pytest.mark.filterwarnings("ignore::ptarl_core.PTaRLWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]
STORED = {
    path.parent.name: pickle.loads(gzip.decompress(path.read_bytes()))
    for path in sorted(Path(__file__).parent.glob("*/pickles.gz"))
}


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in STORED for name in STORED[folder]["estimators"]],
)
@pytest.mark.slow
def test_a_pickle_answers_as_it_did_and_is_pickled_again_as_a_model_file(folder, name):
    data, expected = STORED[folder]["estimators"][name]
    estimator = pickle.loads(data)
    assert_holds(answers(estimator), expected)
    assert clone(estimator).get_params()["random_state"] is None
    again = pickle.dumps(estimator)
    texts = {str(argument) for _, argument, _ in pickletools.genops(again)}
    assert {text for text in texts if text.startswith("ptarl_core")} == {"ptarl_core.estimators"}
    assert answers(pickle.loads(again)) == answers(estimator)


@pytest.mark.parametrize("folder", STORED)
@pytest.mark.slow
def test_a_job_that_was_checkpointed_finishes_with_one_history(folder, tmp_path):
    with serving(tmp_path) as api:
        for phase, checkpoint in enumerate(STORED[folder]["checkpoints"], 1):
            job = api.submit(toy_csv("regression", 60), **CHECKPOINTED)
            attempt = attempts.claim(api.services.database, job["id"], "earlier", 60)
            record = {
                "refit": False,
                "max_epochs": 3,
                "losses": {},
                "validation": None,
                "seconds": 0,
            }
            epochs = [
                record | {"phase": 1 + n // 3, "epoch": 1 + n % 3} for n in range(3 * phase - 1)
            ]
            attempt.beat(dict(enumerate(epochs)))
            attempt.save_checkpoint(checkpoint, len(epochs), epochs[-1])
            attempt.give_up()
            job = api.finish(job)
            history = api.ok("GET", f"/v1/jobs/{job['id']}/metrics")["items"]
            assert [(e["phase"], e["epoch"]) for e in history] == [
                (p, e) for p in (1, 2) for e in (1, 2, 3)
            ]
            assert (job["resumed_from"] is None) == bool(history[0]["losses"])
