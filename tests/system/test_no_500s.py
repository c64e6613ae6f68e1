import os
import subprocess

import pytest

from tests.system.processes import PTARL, Service
from tests.toys import toy_csv

CONFIG = """
[parameters]
"path.ref" = "fuzzed"
"path.version" = "1"
"path.dataset_id" = "{dataset_id}"
"path.job_id" = "{job_id}"
"query.wait" = 0
"""


@pytest.mark.timeout(1800)
def test_schemathesis_finds_no_server_error_and_no_reply_off_the_document(tmp_path):
    """PTARL_TEST_EXAMPLES makes the run longer."""
    with Service(tmp_path) as service:
        model = service.api.train(toy_csv("multiclass"), name="fuzzed")
        service.api.ok("PUT", "/v1/models/fuzzed/aliases/kept")
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(**model))
        command = [
            *(PTARL.with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
            *("--checks", "not_a_server_error,response_schema_conformance"),
            *("--phases", "examples,fuzzing", "--exclude-method", "DELETE"),
            *("--max-examples", os.environ.get("PTARL_TEST_EXAMPLES", "12")),
            *("--seed", "1", "--no-color", "--suppress-health-check", "all"),
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-8000:]
        counts = service.api.metrics()
        routes = {key[2] for key in counts if key[0] == "ptarl_http_requests_total"}
        assert routes >= service.api.ok("GET", "/openapi.json")["paths"].keys()
        assert '"level":"error"' not in service.log.read_text()
