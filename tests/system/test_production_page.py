import sys

from tests.system.processes import Service, environment
from tests.system.test_packaging import ROOT, code_blocks, run


def test_the_loop_ends_with_the_challenger_promoted(tmp_path):
    [loop] = code_blocks(ROOT / "docs/production.md", "python")
    with Service(tmp_path) as service:
        printed = run(sys.executable, "-c", loop, cwd=tmp_path, env=environment(url=service.url))
        expected, real, worst, verdict = printed.splitlines()
        assert float(expected.split()[1]) > float(real.split()[1]) + 0.03
        assert "basic" in worst and verdict.startswith("better")
        assert service.api.ok("GET", "/v1/models/churn@production")["version"] == 2
