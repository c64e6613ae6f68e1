import subprocess
import sys


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_the_api_loads_nothing_that_only_training_needs_and_leaves_csv_alone():
    limit, later_limit, *loaded = printed(
        "import csv, sys; limit = csv.field_size_limit()\n"
        "import app.cli.api_process, numpy\n"
        "from ptarl_core.insight.drift import _transport\n"
        "_transport(numpy.eye(2), numpy.eye(2))\n"
        "print(limit, csv.field_size_limit(), *sys.modules)"
    )
    assert limit == later_limit
    assert "ptarl_core.model.predictor" in loaded
    assert not {"ptarl_core.training", "optuna", "sklearn.cluster", "sklearn.manifold"} & {*loaded}


def test_the_command_line_starts_without_the_heavy_libraries():
    assert not {"torch", "pyarrow"} & {*printed("import sys, app.cli; print(*sys.modules)")}
