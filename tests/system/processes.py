"""Real `ptarl` processes, and a client of the API."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import accepts, free_port, wait_for
from tests.toys import SMALL

PTARL = Path(sys.executable).with_name("ptarl")
QUICK = {"max_epochs": 8, "params": SMALL | {"batch_size": 32, "learning_rate": 0.01}}
ENDLESS = {"recipe": "paper", "max_epochs": 100_000, "params": SMALL | {"patience": 100_000}}


def environment(**settings):
    """Ours, with no PTARL_* variable but these."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PTARL_")}
    return inherited | {f"PTARL_{name.upper()}": str(value) for name, value in settings.items()}


def run_ptarl(*arguments, cwd=None, **settings):
    command = [PTARL, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**settings), cwd=cwd, capture_output=True, text=True, timeout=200
    )


def descendants(pid):
    table = subprocess.check_output(["ps", "-eo", "pid=,ppid="], text=True)
    parents = dict(tuple(map(int, line.split())) for line in table.splitlines())
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family[1:]


def is_alive(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout
    return bool(state.strip()) and not state.startswith("Z")


class Process:
    """In a process group of its own, as in a terminal."""

    def __init__(self, command, folder, env):
        self.command, self.folder, self.env = list(map(str, command)), folder, env
        self.log = folder / f"{free_port()}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, error, *_):
        self.stop()
        if error:
            print(self.log.read_text()[-5000:])

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def send(self, number):
        os.killpg(self.process.pid, number)

    def stop(self, number=signal.SIGKILL):
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)
        return self.process.wait(60)


class Service(Process):
    def __init__(self, folder, *, command=None, port=None, key=None, env=None, **settings):
        self.port = port or free_port()
        command = command or [PTARL, "serve", "--port", self.port]
        super().__init__(command, folder, env or environment(**settings))
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(self.url, key)

    def __exit__(self, *error):
        self.api.close()
        super().__exit__(*error)

    def start(self):
        super().start()
        wait_for(lambda: accepts(self.port) or self.process.poll() is not None, "the API")
        assert self.process.poll() is None, self.log.read_text()
        assert self.api.get("/health/ready").json() == {"status": "ok"}


class Api(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        fresh = httpx.Limits(max_keepalive_connections=0)  # the server is often restarted
        super().__init__(base_url=url, headers=headers, timeout=200, limits=fresh, trust_env=False)

    def ok(self, method, path, status=200, **options):
        response = self.request(method, path, **options)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def refused(self, method, path, status, code, cause="", **options):
        response = self.request(method, path, **options)
        assert response.headers["content-type"] == "application/problem+json", response.text
        problem = response.json()
        assert (response.status_code, problem["code"]) == (status, code), problem
        assert cause in problem["detail"]

    def upload(self, content, **params):
        return self.ok("POST", "/v1/datasets", 201, content=content, params=params)

    def submit(self, content, **fields):
        request = {"dataset_id": self.upload(content)["id"], "target": "y"} | fields
        return self.ok("POST", "/v1/jobs", 202, json=request)

    def job(self, job, wait=0):
        return self.ok("GET", f"/v1/jobs/{job['id']}", params={"wait": wait})

    def finish(self, job, status="succeeded"):
        job = self.job(job, 180)
        assert job["status"] == status, job
        return job

    def train(self, content, **fields):
        job = self.finish(self.submit(content, **QUICK | fields))
        return self.ok("GET", f"/v1/models/{job['model_id']}")

    def reach(self, job, phase, epoch):
        def is_there():
            now = self.job(job)
            assert now["status"] in ("queued", "running"), now
            return now["progress"] and (now["progress"]["phase"], now["progress"]["epoch"]) >= (
                phase,
                epoch,
            )

        wait_for(is_there, f"phase {phase}, epoch {epoch}")

    def predict(self, ref, content, **params):
        return self.ok("POST", f"/v1/models/{ref}/predict", content=content, params=params)

    def items(self, path, **params):
        return self.ok("GET", path, params={"limit": 1000} | params)["items"]

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in families
            for sample in family.samples
        }

    def workers(self):
        return self.ok("GET", "/v1/workers")["items"]
