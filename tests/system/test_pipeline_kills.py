import json
import sqlite3
from contextlib import closing

from tests.app.pipelines import Routine
from tests.servers import wait_for
from tests.system.processes import Service


def test_a_missed_tick_runs_once_though_the_service_is_killed_on_the_way(tmp_path):
    shop = tmp_path / "shop.sqlite"
    connections = json.dumps({"shop": {"url": f"sqlite:///{shop}", "write": True}})
    with Service(tmp_path, connections=connections, lease_s=6) as service:
        routine = Routine(service.api, shop, "m")
        routine.set(schedule={"cron": "0 6 29 2 *"}, score=routine.scoring(mode="append"))
        routine.add(400, slope=-2)
        service.stop()
        with closing(sqlite3.connect(tmp_path / "ptarl-data/ptarl.sqlite")) as stored, stored:
            stored.execute("UPDATE pipelines SET next_run_at = 0")
        service.start()
        [run] = wait_for(routine.runs, "the tick")
        for field in ("n_new_rows", "challenger_id", "version"):
            wait_for(lambda: routine.get(run)[field], field)  # noqa: B023
            service.stop()
            service.start()
        run = service.api.ok("GET", f"{routine.path}/runs/{run['id']}?wait=120")
        assert (run["status"], run["outcome"], routine.runs()) == ("succeeded", "promoted", [run])
        assert routine.versions() == [2, 1] and len(service.api.items("/v1/jobs")) == 2 + 4
        assert routine.sql("SELECT count(*) FROM m_scores") == [(600,)]
