"""Many small jobs on three workers, while workers, the API and Redis are killed at random.

It starts its own Postgres and Redis, as the tests do, and fails if a job is lost or doubled.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from ptarl_client import Client, JobFailedError, ServiceWarning
from ptarl_client.replies import Dataset, Job

# The tests' helpers have no types.
servers, processes, toys = map(
    import_module, ("tests.servers", "tests.system.processes", "tests.toys")
)

_NETWORK: dict[str, Any] = {
    "max_epochs": 10,
    "params": {"d_block": 16, "n_blocks": 1, "n_members": 2},
}
_KINDS: list[dict[str, Any]] = [
    _NETWORK,
    _NETWORK | {"algorithm": "backbone"},
    {"algorithm": "cart"},
    {"algorithm": "lightgbm"},
]
_AHEAD = 12  # jobs are submitted as others end, so that kills meet submissions too


def run_jobs(client: Client, dataset: Dataset, n_jobs: int) -> list[Job]:
    """The client sends a request again, with the same Idempotency-Key, until it hears back."""

    def run(number: int) -> Job:
        fields = _KINDS[number % len(_KINDS)]
        try:
            return client.wait(
                client.submit(dataset, "y", name=f"job-{number}", seed=number, **fields)
            )
        except JobFailedError as error:
            return error.job

    with ThreadPoolExecutor(_AHEAD) as pool:
        return list(pool.map(run, range(n_jobs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--mean-gap", type=float, default=8, help="seconds between kills")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ServiceWarning)
    chance, kills, started = random.Random(arguments.seed), Counter[str](), time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(servers.Postgres())
        redis = stack.enter_context(servers.Redis())
        settings = {
            "database_url": postgres.new_database(),
            "broker_url": redis.url,
            "lease_s": 6,
            "checkpoint_interval_s": 0.3,
        }
        processes.run_ptarl("migrate", **settings).check_returncode()
        service = stack.enter_context(processes.Service(folder, **settings))
        variables = processes.environment(**settings) | {"OMP_NUM_THREADS": "1"}
        workers = [
            stack.enter_context(processes.Process([processes.PTARL, "worker"], folder, variables))
            for _ in range(3)
        ]
        client = stack.enter_context(Client(service.url, progress=False, trust_env=False))
        dataset = client.upload(toys.toy_csv("binary", 200).encode())
        pool = stack.enter_context(ThreadPoolExecutor(1))
        running = pool.submit(run_jobs, client, dataset, arguments.jobs)
        while True:
            time.sleep(chance.uniform(0, 2 * arguments.mean_gap))
            if running.done():
                break
            what = chance.choice(["worker", "worker", "API", "Redis"])
            victim = {"worker": chance.choice(workers), "API": service, "Redis": redis}[what]
            victim.process.send_signal(signal.SIGKILL)
            victim.process.wait()
            victim.start()
            kills[what] += 1
        jobs, stored, models = running.result(), client.list_jobs(), client.list_models()

    n_lost = sum(job["status"] != "succeeded" for job in jobs)
    n_doubled = len(stored) - len(jobs) + len(models) - len({model["name"] for model in models})
    print(f"{len(jobs)} jobs in {time.monotonic() - started:.0f} s; kills: {dict(kills)}")
    print(f"jobs by attempts: {dict(Counter(job['attempt'] for job in jobs))}")
    print(f"{len(models)} models; {n_lost} lost; {n_doubled} doubled")
    if n_lost or n_doubled or {m["id"] for m in models} != {job["model_id"] for job in jobs}:
        sys.exit(1)


if __name__ == "__main__":
    main()
