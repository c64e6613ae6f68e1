"""The README's commands, run against a wheel and a Git URL that are installed elsewhere."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from tests.servers import free_port, require
from tests.system.processes import Service, environment

ROOT = Path(__file__).parents[2]


def code_blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(source, folder):
    """Only ptarl is installed. Its dependencies, some of gigabytes, are this environment's."""
    venv.create(folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--no-deps",
        source,
    )
    (site_packages,) = folder.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    located = run(folder / "bin/python", "-P", "-c", "import app; print(app.__file__)")
    assert located.startswith(str(site_packages))
    assert (site_packages / "ptarl_client/py.typed").exists()


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_the_readme_runs_on_an_installed_package(kind, tmp_path):
    for program in ("curl", "jq", "git"):
        require(program)
    source, home = tmp_path / "source", tmp_path / "home"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "ptarl-data", "results")
    )
    if kind == "wheel":
        run(sys.executable, "-m", "build", source)  # through the sdist, as a release is built
        (package,) = source.glob("dist/*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "all"]):
            run(*git, *arguments)
        package = f"git+file://{source}"
    home.mkdir()
    install(package, home / ".venv")
    shutil.rmtree(source)

    port = free_port()
    with Service(
        home, command=[home / ".venv/bin/ptarl", "serve", "--port", port], port=port
    ) as service:
        make, with_curl, with_client = code_blocks(ROOT / "README.md", "sh")
        assert re.findall(r"^make \w+", make, re.MULTILINE) == ["make run", "make test"]
        for page in ("/", "/console/views/model.js", "/console/plotly.min.js"):
            assert service.api.get(page).status_code == 200
        block = with_curl if kind == "wheel" else with_client
        script = block.replace("127.0.0.1:8000", f"127.0.0.1:{port}")
        printed = run(
            "bash", "-euo", "pipefail", "-c", script, cwd=home, env=environment(url=service.url)
        )
    if kind == "wheel":
        (answer,) = json.loads(printed.splitlines()[-1])["predictions"]
        assert answer["prediction"] == "setosa"
        assert sum(answer["coordinates"]) == pytest.approx(1)
    else:
        assert len((home / "predictions.csv").read_text().splitlines()) == 443


def test_the_image_is_sent_every_package_of_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {f"!{name}" for name in packages} <= {*(ROOT / ".dockerignore").read_text().split()}


def test_the_librarys_examples_run(tmp_path):
    blocks = code_blocks(ROOT / "docs/library.md", "python")
    printed = run(sys.executable, "-c", "\n".join(blocks), cwd=tmp_path)
    assert printed.splitlines()[0] == "True"
