import subprocess
import sys

# Processor time, since other tests run beside this one.
CODE = """
import sys, time
start = time.process_time()
import ptarl_client
print(time.process_time() - start, *{name.partition(".")[0] for name in sys.modules})
"""


def test_it_imports_in_half_a_second_and_takes_nothing_heavy():
    runs = [subprocess.check_output([sys.executable, "-c", CODE], text=True) for _ in range(3)]
    assert min(float(run.split()[0]) for run in runs) < 0.5
    heavy = {"torch", "pandas", "numpy", "pyarrow", "pydantic", "tqdm", "app", "ptarl_core"}
    assert "httpx" in runs[0].split()
    assert not heavy & {*runs[0].split()}
