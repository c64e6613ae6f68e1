import json

import psycopg

from tests.connections.jobs import add_toy, submit_scoring
from tests.servers import wait_for
from tests.system.processes import Service, descendants, is_alive, run_ptarl


def test_from_a_table_to_scores_with_a_kill_in_the_write(tmp_path, postgres):
    url = postgres.new_database()
    connections = json.dumps({"warehouse": {"url": url, "write": True}})
    with (
        Service(tmp_path, connections=connections) as service,
        psycopg.connect(url, autocommit=True) as warehouse,
    ):

        def ptarl(*arguments):
            result = run_ptarl(*arguments, url=service.url)
            assert result.returncode == 0, result.stderr
            return result.stdout.strip()

        def one(query):
            return warehouse.execute(query).fetchone()[0]

        add_toy(service.api)
        warehouse.execute("""
            CREATE TABLE new AS SELECT i AS id, i / 9.0 AS a, 0 AS b, 0 AS noise, 'red' AS colour
            FROM generate_series(1, 9) i""")
        assert "postgresql  read, write" in ptarl("datasets", "connections")
        dataset = ptarl("datasets", "import", "warehouse", "--table", "new")
        assert not ptarl(
            "score", "toy", dataset, "--keep", "id", "--to", "warehouse", "--table", "scores"
        )
        assert one("SELECT count(*) FROM new JOIN scores USING (id)") == 9

        # The last row waits for a lock that we hold.
        warehouse.execute("""
            CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
            CREATE TRIGGER hold AFTER INSERT ON scores FOR EACH ROW WHEN (NEW.id = 9)
                EXECUTE FUNCTION hold();
            SELECT pg_advisory_lock(1)""")
        job = submit_scoring(service.api, dataset, table="scores", mode="append")
        wait_for(lambda: one("SELECT count(*) FROM pg_locks WHERE NOT granted"), "the write")
        family = descendants(service.process.pid)
        service.stop()
        wait_for(lambda: not any(map(is_alive, family)), "the worker's end")
        warehouse.execute("SELECT pg_advisory_unlock(1)")
        assert one("SELECT count(*) FROM scores") == 9
        service.start()
        assert service.api.finish(job)["attempt"] == 2
        assert one("SELECT count(*) FROM scores") == 18
