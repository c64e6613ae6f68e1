import json
import shlex
import sys

from tests.system.processes import Service, environment, run_ptarl
from tests.system.test_packaging import ROOT, code_blocks, run

PAGE = ROOT / "docs/pipelines.md"


def test_scores_are_written_back_and_a_challenger_is_promoted(tmp_path, postgres):
    [script], (_, commands) = code_blocks(PAGE, "python"), code_blocks(PAGE, "sh")
    shop = postgres.new_database()
    connections = json.dumps({"warehouse": {"url": shop, "write": True}})
    with Service(tmp_path, connections=connections) as service:
        env = environment(url=service.url) | {"WAREHOUSE": shop}
        printed = run(sys.executable, "-c", script, cwd=tmp_path, env=env)
        first, before, second, after = printed.splitlines()
        assert first.startswith("no_new_rows") and "1000 rows with version 1" in first
        assert second.startswith("promoted") and "1000 rows with version 2" in second
        assert int(before.partition("%")[0]) < 25 < 50 < int(after.partition("%")[0])
        assert service.api.ok("GET", "/v1/models/churn@production")["version"] == 2

        by_script = service.api.ok("GET", "/v1/pipelines/churn")
        setting, running = commands.replace("\\\n", "").split("ptarl ")[1:]
        run_ptarl(*shlex.split(setting), url=service.url).check_returncode()
        assert service.api.ok("GET", "/v1/pipelines/churn") == by_script
        assert "no_new_rows" in run_ptarl(*shlex.split(running), url=service.url).stdout
