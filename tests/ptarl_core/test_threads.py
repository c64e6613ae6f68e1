import builtins
import io
import os
import subprocess
import sys

import pytest

from ptarl_core.base import usable_cores

V1 = "/sys/fs/cgroup/cpu/cpu.cfs_"
LIMITED = """
import os, sys, numpy, pyarrow, joblib
from threadpoolctl import threadpool_info
from ptarl_core.base import limit_threads
pyarrow.cpu_count()
os.cpu_count, joblib.cpu_count, sys.platform = lambda: 64, lambda: {cores}, {platform!r}
limit_threads()
print(os.environ.get("OMP_NUM_THREADS"), pyarrow.cpu_count())
print(*(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))
"""
BOOSTED = """
import os, sys, lightgbm, numpy as np, torch, xgboost
from ptarl_core.classical import METHODS
from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.preprocessing.encoder import Encoded
torch.get_num_threads = lambda: 4
numbers = np.random.default_rng(0).normal(size=(5000, 4)).astype(np.float32)
rows = Labelled(Encoded(numbers, np.zeros((5000, 0), np.int64)), numbers.sum(1))
for sys.platform in ("darwin", "linux"):
    before = len(os.listdir("/proc/self/task"))
    for method in (METHODS["lightgbm"], METHODS["xgboost"]):
        fitted = method.fit(FitData(rows, rows, 1, []), method.Params(n_estimators=3))
        fitted.original(rows.x), fitted.estimator.answer(rows.x)
    print(len(os.listdir("/proc/self/task")) - before)
"""


def printed(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=inherited | variables, text=True).split()


@pytest.mark.parametrize(
    ("files", "n_allowed", "expected"),
    [
        ({"/sys/fs/cgroup/cpu.max": "250000 100000"}, 64, 3),
        ({f"{V1}quota_us": "50000", f"{V1}period_us": "100000"}, 64, 1),
        ({"/sys/fs/cgroup/cpu.max": "max 100000"}, 6, 6),
    ],
    ids=["cgroup v2", "cgroup v1", "affinity"],
)
def test_usable_cores_on_a_host_of_64(files, n_allowed, expected, monkeypatch):
    usable_cores()  # its import needs the real files
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: range(n_allowed), raising=False)
        patch.setattr(os.path, "exists", files.__contains__)
        patch.setattr(builtins, "open", lambda path: io.StringIO(files[path]))
        found = usable_cores()
    assert found == expected


@pytest.mark.server
def test_threads_follow_the_quota_unless_a_number_is_given():
    def limits(cores, platform="linux", **variables):
        return printed(LIMITED.format(cores=cores, platform=platform), **variables)

    assert set(limits(5)) == {"5"}
    assert set(limits(5, OMP_NUM_THREADS="1")) == {"1"}
    assert limits(64)[0] == "None"
    assert limits(64, "darwin")[0] == "1"


@pytest.mark.server
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_on_macos_the_boosters_start_no_thread():
    as_macos, as_linux = map(int, printed(BOOSTED, OMP_NUM_THREADS="4"))
    assert as_macos == 0 < as_linux
