"""Which torch `make install` takes, with the real pip, and empty packages on local indexes."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.servers import free_port

ROOT = Path(__file__).parents[2]
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("project/project-1-py3-none-any.whl", folder).rpartition("/")[2]
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is one build")


def write_wheel(index, name, version, *needs):
    (folder := index / name).mkdir(parents=True, exist_ok=True)
    wheel, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {n}" for n in needs)]
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *fields]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    with (folder / "index.html").open("a") as page:
        page.write(f'<a href="{wheel.name}">{wheel.name}</a>')


@pytest.fixture
def make(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "requirements.lock").write_text("torch==2.0\n")
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    write_wheel(tmp_path, "project", "1", "torch")
    write_wheel(tmp_path / "pypi", "torch", "2.0", "cuda", "sympy")
    write_wheel(tmp_path / "cpu", "torch", "2.0+cpu", "sympy")
    for name in ("cuda", "sympy"):
        write_wheel(tmp_path / "pypi", name, "1")
    variables = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_INDEX_URL": (tmp_path / "pypi").as_uri(),
        # A new environment spends seconds on a pip of its own, so it borrows ours.
        "PYTHON": "true",
    }
    for venv in (tmp_path / ".venv", tmp_path / ".venv/lowest"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        script(venv / "bin/pip", f'{sys.executable} -m pip --python {venv}/bin/python "$@"')
    return lambda *words, target="install": subprocess.check_output(
        ["make", target, *words], cwd=tmp_path, env=variables, text=True
    )


def script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def installed(folder):
    return {path.stem for path in folder.glob(".venv/**/lib/*/site-packages/*.dist-info")}


@pytest.mark.parametrize(
    ("nvidia_smi", "asks"),
    [("exit 127", True), ("echo No devices found.; exit 6", True), ("echo GPU 0: Card", False)],
)
def test_the_cpu_build_is_asked_for_only_with_no_gpu(nvidia_smi, asks, make, tmp_path):
    script(tmp_path / "nvidia-smi", nvidia_smi)
    assert ("/whl/cpu" in make("--dry-run")) == asks


def test_the_cpu_build_is_taken(make, tmp_path):
    printed = make(f"TORCH_INDEX={(tmp_path / 'cpu').as_uri()}")
    assert installed(tmp_path) == {"project-1", "sympy-1", "torch-2.0+cpu"}
    assert "sympy" in printed and "3 GB" not in printed


def test_pypi_alone_is_enough(make, tmp_path):
    printed = make(f"TORCH_INDEX=http://127.0.0.1:{free_port()}")
    assert installed(tmp_path) == {"project-1", "sympy-1", "torch-2.0", "cuda-1"}
    assert "3 GB" in printed


@pytest.mark.parametrize("has_index", [True, False])
def test_the_lowest_torch_is_taken_only_as_a_cpu_build(has_index, make, tmp_path):
    with (tmp_path / "pyproject.toml").open("a") as file:
        file.write('[project]\nname = "project"\nversion = "1"\n')
        file.write('dependencies = ["torch>=1.5,<3", "sympy[all]>=1; os_name != \'\'"]\n')
    (tmp_path / "tests").mkdir()
    shutil.copy(ROOT / "tests/lowest_versions.py", tmp_path / "tests")
    write_wheel(tmp_path / "old", "torch", "1.5.0+cpu", "sympy")
    write_wheel(tmp_path / "pypi", "sympy", "2")
    index = (tmp_path / "old").as_uri() if has_index else ""
    printed = make(f"TORCH_INDEX={index}", target=".venv/lowest/.installed")
    torch = {"torch-1.5.0+cpu"} if has_index else {"torch-2.0", "cuda-1"}
    assert installed(tmp_path) == {"project-1", "sympy-1", *torch}
    assert ("it is not tested" in printed) != has_index
