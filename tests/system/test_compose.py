"""No Docker engine is needed: Compose reads the files, and we start what they say."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from app.settings import Settings
from tests.servers import Redis, free_port, require, wait_for
from tests.system.processes import PTARL, Process, Service, environment
from tests.toys import toy_csv

ROOT = Path(__file__).parents[2]


def compose_config(folder, *overrides):
    has_plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    compose = ["docker", "compose"] if has_plugin else [require("docker-compose")]
    files = [part for name in ("docker-compose.yml", *overrides) for part in ("-f", name)]
    command = [*compose, *files, "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    for name in ("docker-compose.yml", "docker-compose.gpu.yml", "Dockerfile", "Makefile"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def services_of(folder, *overrides):
    subprocess.run(["make", ".env"], cwd=folder, check=True, capture_output=True)
    result = compose_config(folder, *overrides)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def test_there_is_no_default_secret_and_only_the_api_is_published(folder):
    assert "run make up" in compose_config(folder).stderr
    services = services_of(folder)
    assert {name for name, service in services.items() if "ports" in service} == {"api"}
    assert {name for name, service in services.items() if "healthcheck" not in service} == {
        "migrate"
    }
    assert int(services["postgres"]["shm_size"]) >= 2**28
    assert (folder / ".env").stat().st_mode & 0o077 == 0


def test_every_setting_in_the_env_file_arrives_and_only_the_api_gets_a_key(folder):
    subprocess.run(["make", ".env"], cwd=folder, check=True, capture_output=True)
    fixed = {"database_url", "broker_url", "admin_key"}
    names = [f"PTARL_{name.upper()}" for name in Settings.model_fields.keys() - fixed]
    settings = {name: f"value of {name}" for name in [*names, "OMP_NUM_THREADS"]}
    with (folder / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in settings.items())
        file.write("PTARL_API_KEY=a-clients-key\n")
    services = services_of(folder)
    admin_key = services["api"]["environment"]["PTARL_ADMIN_KEY"]
    for name, service in services.items():
        variables = service["environment"]
        is_ours = name in ("api", "worker", "migrate")
        assert (settings.items() <= variables.items()) == is_ours
        assert (admin_key in variables.values()) == (name == "api")
        assert "a-clients-key" not in variables.values()


def test_the_override_gives_the_worker_a_gpu(folder):
    worker = services_of(folder, "docker-compose.gpu.yml")["worker"]
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    (argument,) = worker["build"]["args"]
    assert f"ARG {argument}=" in (folder / "Dockerfile").read_text()


def test_each_services_own_command_runs_the_main_job(folder, postgres):
    services, port = services_of(folder), free_port()
    database = services["postgres"]["environment"]
    postgres.new_database(database["POSTGRES_DB"], database["POSTGRES_USER"])
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(*services["redis"]["command"][1:]))
        # All that differs from a container: where the programs and the servers are.
        programs = {"ptarl": str(PTARL), "python": sys.executable}
        addresses = {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "redis:6379": f"127.0.0.1:{redis.port}",
            ":8000/": f":{port}/",
        }

        def here(text):
            for inside, outside in addresses.items():
                text = text.replace(inside, outside)
            return {"8000": str(port), "0.0.0.0": "127.0.0.1", **programs}.get(text, text)

        def launch(name, command=None):
            variables = {key: here(value) for key, value in services[name]["environment"].items()}
            words = [here(word) for word in command or services[name]["command"]]
            return {"command": words, "folder": folder, "env": environment() | variables}

        def succeeds(name, command=None):
            with Process(**launch(name, command)) as process:
                return process.process.wait(60) == 0

        def is_healthy(name):
            return succeeds(name, services[name]["healthcheck"]["test"][1:])

        assert succeeds("migrate")
        assert not is_healthy("api")
        assert not is_healthy("worker")
        stack.enter_context(Process(**launch("worker")))
        key = services["api"]["environment"]["PTARL_ADMIN_KEY"]
        api = stack.enter_context(Service(**launch("api"), port=port, key=key)).api
        assert is_healthy("api")
        wait_for(lambda: is_healthy("worker"), "a healthy worker")

        content = toy_csv("binary", 100)
        assert len(api.predict(api.train(content)["id"], content)["predictions"]) == 100
        assert api.get("/v1/models", headers={"Authorization": "Bearer other"}).status_code == 401
