import os
import re

from tests.system.processes import PTARL, Service, environment
from tests.system.test_packaging import ROOT, code_blocks, run


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    script = "\n".join(code_blocks(ROOT / "docs/tutorial.md", "sh"))
    with Service(tmp_path) as service:
        variables = environment(url=service.url) | {"PATH": f"{PTARL.parent}:{os.environ['PATH']}"}
        printed = run("bash", "-euo", "pipefail", "-c", script, cwd=tmp_path, env=variables)
        total = service.api.ok("GET", "/v1/monitors/diabetes/report")["total"]
    assert re.search(r"patient +identifier", printed) and "one answer for all" in printed
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 101
    assert total["n_rows"] == total["n_labelled"] == 100
    assert total["metrics"]["r2"] > 0.3
    assert "diabetes@production, by rmse" in printed.splitlines()[-1]
