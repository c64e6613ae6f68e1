"""A pipeline over a table of a SQLite file, whose rows follow one rule or its opposite."""

import sqlite3
from contextlib import closing

import numpy as np
from sqlalchemy import update

from app.store import attempts, jobs
from app.store.pipeline_tables import PipelineRow, RunRow
from tests.servers import wait_for
from worker.attempt import run_attempt


def rows(start, stop, slope):
    rng = np.random.default_rng(start)
    a, b, noise = rng.normal(size=(3, stop - start)).round(4).tolist()
    return [
        {"id": f"r{i}", "a": a, "b": b, "y": "yes" if slope * a + b + noise / 2 > 0 else "no"}
        for i, a, b, noise in zip(range(start, stop), a, b, noise, strict=True)
    ]


def work(services):
    """Runs the queued jobs, and has the pipelines' thread look at once."""
    database, settings = services.database, services.settings
    for job in jobs.page(database, 100, None, status="queued").rows:
        if attempt := attempts.claim(database, job.id, "inline", settings.lease_s):
            run_attempt(attempt, settings, "cpu")
    services.pipelines.wake()


def end_leases(services):
    with services.database.write() as session:
        session.execute(update(RunRow).where(RunRow.lease_ends_at > 0).values(lease_ends_at=0))


class Routine:
    def __init__(self, api, shop, name, table=None):
        self.api, self.shop, self.name, self.n_rows = api, shop, name, 0
        self.path, self.table = f"/v1/pipelines/{name}", table or name
        self.source = {"connection": "shop", "table": self.table}
        self.sql(f"CREATE TABLE {self.table} (id TEXT, a REAL, b REAL, y TEXT)")
        self.add(200, slope=2)
        job = api.ok("POST", "/v1/jobs", 202, json={"kind": "import", "source": self.source})
        self.dataset_id = api.finish(job)["dataset_id"]
        self.promote(self.train())

    def sql(self, statement, many=None):
        with closing(sqlite3.connect(self.shop, timeout=30)) as connection, connection:
            if many:
                return connection.executemany(statement, many)
            return connection.execute(statement).fetchall()

    def add(self, n_rows, slope):
        new = rows(self.n_rows, self.n_rows + n_rows, slope)
        self.sql(f"INSERT INTO {self.table} VALUES (:id, :a, :b, :y)", new)
        self.n_rows += n_rows

    def train(self, **fields):
        given = {"dataset_id": self.dataset_id, "name": self.name, "target": "y"}
        job = self.api.ok("POST", "/v1/jobs", 202, json=given | {"algorithm": "linear"} | fields)
        return self.api.finish(job)["model_id"]

    def promote(self, ref):
        self.api.ok("PUT", f"/v1/models/{ref}/aliases/production")

    def champion(self):
        return self.api.ok("GET", f"/v1/models/{self.name}@production")["version"]

    def versions(self):
        return [model["version"] for model in self.api.items("/v1/models", name=self.name)]

    def set(self, **settings):
        return self.api.ok("PUT", self.path, json={"source": self.source} | settings)

    def scoring(self, **destination):
        table = {"connection": "shop", "table": f"{self.name}_scores"}
        return {"source": self.source, "destination": table | destination, "keep": ["id"]}

    def start(self):
        return self.api.ok("POST", f"{self.path}/runs", 202)

    def get(self, run):
        return self.api.ok("GET", f"{self.path}/runs/{run['id']}")

    def runs(self):
        return self.api.items(f"{self.path}/runs")

    def drive(self, run, until=lambda run: run["status"] != "running"):
        def is_there():
            work(self.api.services)
            return until(self.get(run))

        wait_for(is_there, "the run")
        return self.get(run)

    def run(self, outcome, status="succeeded"):
        run = self.drive(self.start())
        assert (run["status"], run["outcome"]) == (status, outcome), run
        return run

    def start_training(self):
        """A run whose training job is queued."""
        run = self.start()
        wait_for(lambda: self.get(run)["jobs"], "the import")
        self.api.finish({"id": self.get(run)["jobs"]["fetch"]})
        self.api.services.pipelines.wake()
        wait_for(lambda: "train" in self.get(run)["jobs"], "the training job")
        return self.get(run)

    def miss_ticks(self, since):
        with self.api.services.database.write() as session:
            session.execute(update(PipelineRow).filter_by(name=self.name).values(next_run_at=since))

    def exists(self, kind, row_id):
        return self.api.get(f"/v1/{kind}/{row_id}").status_code == 200
