"""A service with several projects, things to ask it about, and a spy on its SQL."""

import re
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count

from sqlalchemy import event

from app import logs
from app.store import actors, keys, pipelines
from app.store.pipeline_tables import RunRow
from app.store.tables import new_id
from tests.app.in_process import InProcessApi, serving
from tests.toys import toy_csv

CSV = toy_csv("binary", 120)
ROW = {"id": "row-of-a-person", "a": 1.0, "b": 1.0, "noise": 1.0, "colour": "red"}
_NUMBERS = count()


class Team:
    """A client for each scope, whose key is named after both."""

    def __init__(self, api, project, stack):
        self.project, self._api, self._stack = project, api, stack
        for scope in ("predict", "score", "train", "admin"):
            setattr(self, scope, self.member(f"{project} {scope}", scope))

    def member(self, name, scope):
        services = self._api.services
        _, secret = keys.create(services.database, name, scope, self.project)
        services.access.refresh()
        return self._stack.enter_context(InProcessApi(self._api.base_url, services, secret))

    @cached_property
    def trained(self):
        job = self.train.submit(CSV, algorithm="linear", ignore_columns=["id"])
        return self.train.finish(job)

    @cached_property
    def comparison(self):
        model, rows = self.trained["model_id"], toy_csv("binary", 50, seed=1)
        path = f"/v1/models/{model}/evaluate"
        return self.train.ok("POST", path, content=rows, params={"against": model})["comparison"]


@contextmanager
def teams(folder, *projects, **settings):
    with serving(folder, **settings) as api, ExitStack() as stack:
        yield [Team(api, project, stack) for project in projects]


class Things:
    """Each is made when it is first asked for, by the least key that can."""

    def __init__(self, team, name=None):
        self.team, self.name = team, name or f"{team.project}-{next(_NUMBERS)}"

    @cached_property
    def dataset(self):
        return self.team.train.upload(CSV, name=self.name)["id"]

    @cached_property
    def model(self):
        return self.version()

    def version(self):
        path = f"/v1/models/{self.team.trained['model_id']}/versions"
        return self.team.train.ok("POST", path, 201, json={"name": self.name})["id"]

    @cached_property
    def alias(self):
        self.team.admin.ok("PUT", f"/v1/models/{self.model}/aliases/live")
        return "live"

    @cached_property
    def scoring(self):
        return {"kind": "score", "model_id": self.model, "dataset_id": self.dataset}

    @cached_property
    def queued(self):
        return self.team.score.ok("POST", "/v1/jobs", 202, json=self.scoring)["id"]

    @cached_property
    def job(self):
        return self.team.score.finish(
            self.team.score.ok("POST", "/v1/jobs", 202, json=self.scoring)
        )["id"]

    @cached_property
    def monitor(self):
        """With a labelled row."""
        assert self.model
        admin, path = self.team.admin, f"/v1/monitors/{self.name}"
        admin.ok("PUT", path, json={"id_column": "id"})
        admin.ok("POST", f"/v1/models/{self.name}/predict", json={"rows": [ROW]})
        admin.ok("POST", f"{path}/labels", json={"rows": [{"id": ROW["id"], "y": "yes"}]})
        return self.name

    @cached_property
    def pipeline(self):
        assert self.monitor
        self.team.admin.ok("PUT", f"/v1/models/{self.model}/aliases/production")
        self.team.admin.ok("PUT", f"/v1/pipelines/{self.name}", json={"approval": True})
        return self.name

    @cached_property
    def run(self):
        """One that waits for approval, with no training to get there."""
        database = self.team.admin.services.database
        fields = {"trigger": "request", "status": "succeeded", "outcome": "waiting"}
        fields |= {"champion_id": self.model, "challenger_id": self.team.trained["model_id"]}
        name, fields["comparison"] = self.pipeline, self.team.comparison
        with actors.acting(actors.Actor("test", self.team.project)), database.write() as session:
            row = pipelines.find(session, name)
            fields |= {"pipeline_id": row.id, "pipeline": name, "config": row.config}
            session.add(run := RunRow(id=new_id("run"), **fields))
        return run.id


class Spy:
    """What requests say to the database. Threads of upkeep have no request's id."""

    def __init__(self):
        self.statements, self.commits = [], []

    def executed(self, connection, _cursor, statement, *_):
        if logs.request_id.get():
            self.statements.append((actors.current(), statement))
            if written := re.match(r"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", statement):
                connection.info.setdefault("written", set()).add(written[1])

    def committed(self, connection):
        if written := connection.info.pop("written", None):
            self.commits.append(written)


@contextmanager
def spying(database):
    spy = Spy()
    listeners = {
        "before_cursor_execute": spy.executed,
        "commit": spy.committed,
        "rollback": lambda connection: connection.info.pop("written", None),
    }
    for name, listener in listeners.items():
        event.listen(database.engine, name, listener)
    try:
        yield spy
    finally:
        for name, listener in listeners.items():
            event.remove(database.engine, name, listener)
