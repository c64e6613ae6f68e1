import inspect
import json
import os
import re
import sys

from ptarl_client import Client
from tests.ptarl_client.marks import ON_A_SERVICE
from tests.system.processes import PTARL, environment
from tests.system.test_packaging import ROOT, code_blocks, run

pytestmark = ON_A_SERVICE

MANUAL = ROOT / "docs/client.md"


def test_its_python_runs(service):
    code = "\n".join(code_blocks(MANUAL, "python"))
    *_, accuracy, error = run(
        sys.executable, "-c", code, env=environment(url=service.url)
    ).splitlines()
    assert float(accuracy) > 0.8
    assert error == "invalid_rows 422"


def test_its_commands_run(service, tmp_path):
    variables = environment(url=service.url) | {"PATH": f"{PTARL.parent}:{os.environ['PATH']}"}
    printed = run("bash", "-eu", "-c", *code_blocks(MANUAL, "sh"), cwd=tmp_path, env=variables)
    assert json.loads(printed[printed.index("{") :])["aliases"] == ["production"]
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 179


def test_it_names_every_method():
    methods = {name for name, _ in inspect.getmembers(Client, inspect.isfunction)}
    unnamed = methods - {*re.findall(r"`(\w+)", MANUAL.read_text()), "close"}
    assert not [name for name in unnamed if not name.startswith(("_", "v2_", "mlflow_"))]
