"""The API on a thread of the test's own process, on SQLite. Waiting for a job runs it."""

import socket
import threading
from contextlib import closing, contextmanager

import uvicorn

from app.api.application import create_asgi
from app.services.container import Services
from app.settings import Settings
from app.store import attempts, jobs
from app.store.migrate import migrate
from tests.servers import wait_for
from tests.system.processes import Api
from worker.attempt import run_attempt


class InProcessApi(Api):
    def __init__(self, url, services, key=None):
        super().__init__(url, key)
        self.services = services

    def finish(self, job, status="succeeded"):
        database, settings = self.services.database, self.services.settings
        for _ in range(2):  # a blend is queued when the other candidates have ended
            for job_id in [child.id for child in jobs.children(database, job["id"])] or [job["id"]]:
                if attempt := attempts.claim(database, job_id, "inline", settings.lease_s):
                    run_attempt(attempt, settings, "cpu")
        return super().finish(job, status)


@contextmanager
def serving(folder, **settings):
    with (
        closing(Services(Settings(data_dir=folder, access_log=False, **settings))) as services,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        migrate(services.database)
        services.start()
        config = uvicorn.Config(create_asgi(services), log_config=None, ws="none")
        server, url = uvicorn.Server(config), f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        wait_for(lambda: server.started, "the API")
        try:
            with InProcessApi(url, services) as api:
                yield api
        finally:
            server.should_exit = True
            thread.join()
