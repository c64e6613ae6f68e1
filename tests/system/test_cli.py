import csv
import io
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.settings import load_settings
from tests.onnx_client import run_onnx
from tests.servers import free_port, wait_for
from tests.system.processes import PTARL, Process, environment, run_ptarl
from tests.toys import json_rows, toy_csv


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", PTARL, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "serve" in result.stdout
    assert "app.cli" in result.stderr
    assert "torch" not in result.stderr


def test_every_command_has_help():
    def check(*words):
        result = CliRunner().invoke(cli, [*words, "--help"], catch_exceptions=False)
        assert (result.exit_code, result.stdout[:6]) == (0, "Usage:")
        commands = result.stdout.partition("Commands:\n")[2].splitlines()
        return 1 + sum(check(*words, line.split()[0]) for line in commands)

    assert check() > 60


def test_a_kubernetes_service_named_ptarl_sets_nothing(monkeypatch, tmp_path):
    links = {"port": "tcp://127.0.0.1:80", "port_80_tcp": "tcp://127.0.0.1:80"}
    links |= {"service_host": "127.0.0.1", "service_port": "80", "api_port": links["port"]}
    assert run_ptarl("migrate", cwd=tmp_path, **links).returncode == 0
    for value, port in [("tcp://127.0.0.1:80", 8000), ("udp://[::1]:80", 8000), ("81", 81)]:
        monkeypatch.setenv("PTARL_PORT", value)
        assert (load_settings().port, load_settings(port=82).port) == (port, 82)


def test_the_default_recipe_from_a_file_to_onnx(embedded, tmp_path):
    def ptarl(line):
        result = run_ptarl(*line.split(), cwd=tmp_path, url=embedded.url)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    (tmp_path / "toy.csv").write_text(toy_csv("binary", 400))
    (tmp_path / "new.csv").write_text(new := toy_csv("binary", 200, seed=1))
    model = ptarl("train toy.csv --target y --max-epochs 3")
    answers = list(csv.DictReader(ptarl(f"predict {model} new.csv --keep y").splitlines()))
    assert sum(row["prediction"] == row["y"] for row in answers) > 160
    ptarl(f"models download {model} --onnx -o model.onnx")
    exported = run_onnx((tmp_path / "model.onnx").read_bytes(), json_rows(new))
    served = [float(row["probability_yes"]) for row in answers]
    assert exported["probabilities"][:, 1] == pytest.approx(served, abs=1e-4)


def test_version():
    assert run_ptarl("--version").stdout == f"ptarl {version('ptarl')}\n"


def test_train_and_predict(embedded, tmp_path):
    def ptarl(*arguments):
        return run_ptarl(*arguments, cwd=tmp_path, url=embedded.url)

    (tmp_path / "toy.csv").write_text(toy_csv("binary", 100))
    options = [
        "--max-epochs",
        3,
        "--name",
        "cli",
        "--set",
        "params.d_block=16",
        "--set",
        "refit=true",
    ]
    trained = ptarl("train", "toy.csv", "--target", "y", *options)
    assert "accuracy" in trained.stderr
    model = embedded.api.ok("GET", f"/v1/models/{trained.stdout.strip()}")
    assert (model["name"], model["config"]["params"]["d_block"], model["config"]["refit"]) == (
        "cli",
        16,
        True,
    )

    rows = list(
        csv.DictReader(
            io.StringIO(ptarl("predict", "cli", "toy.csv", "--coordinates", "--keep", "id").stdout)
        )
    )
    assert len(rows) == 100
    assert list(rows[0])[:5] == [
        "id",
        "prediction",
        "probability_no",
        "probability_yes",
        "coordinate_0",
    ]

    before = embedded.api.ok("GET", "/v1/datasets")
    refused = ptarl("train", "toy.csv", "--target", "why")
    assert (refused.returncode, "no column 'why'" in refused.stderr) == (1, True)
    assert embedded.api.ok("GET", "/v1/datasets") == before


def test_ctrl_c_cancels_the_job(embedded, tmp_path, request):
    (tmp_path / "toy.csv").write_text(toy_csv("binary"))
    command = [
        PTARL,
        "train",
        "toy.csv",
        "--target",
        "y",
        "--max-epochs",
        99_999,
        "--set",
        "params.patience=99999",
    ]
    with Process(command, tmp_path, environment(url=embedded.url)) as client:
        (job,) = wait_for(
            lambda: embedded.api.ok("GET", "/v1/jobs?status=running")["items"], "the job"
        )
        # Left running, it would hold the shared worker for the tests after this one.
        request.addfinalizer(lambda: embedded.api.post(f"/v1/jobs/{job['id']}/cancel"))
        embedded.api.reach(job, 1, 1)
        assert client.stop(signal.SIGINT) == 130
        assert "Cancelled the job." in client.log.read_text()
    embedded.api.finish(job, "cancelled")


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["worker", "--device", "cuda:63"], {}, "cuda:63 is not available"),
        (["worker", "--queues", "fast"], {}, "Unknown queue"),
        (["serve"], {"database_url": "sqlite://"}, "Set both"),
        (["serve"], {"lease_s": "soon"}, "PTARL_LEASE_S"),
        (["migrate"], {"database_url": "mysql://u:hunter2@127.0.0.1/x"}, "must look like"),
        (
            ["migrate"],
            {"database_url": f"postgresql://u:hunter2@127.0.0.1:{free_port()}/x"},
            "cannot be reached",
        ),
        (["keys", "revoke", "nothing"], {}, "No key has the id"),
        (
            ["predict", "m", __file__],
            {"url": f"http://127.0.0.1:{free_port()}"},
            "Is `ptarl serve` running",
        ),
        (["jobs", "list"], {"url": f"http://u:hunter2@127.0.0.1:{free_port()}"}, "See --url"),
        (["jobs", "list"], {"url": "127.0.0.1"}, "'http://'"),
    ],
    ids=range(10),
)
def test_a_wrong_set_up_gets_one_clear_line(tmp_path, arguments, settings, cause):
    result = run_ptarl(*arguments, cwd=tmp_path, **settings)
    assert result.returncode == 1
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert "hunter2" not in result.stderr
