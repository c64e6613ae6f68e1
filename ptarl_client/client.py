import os
from typing import Any, Self

from ptarl_client.audit import Audit
from ptarl_client.connection import DEFAULT_URL, Connection
from ptarl_client.insight import Insight
from ptarl_client.jobs import Jobs
from ptarl_client.monitors import Monitors
from ptarl_client.pipelines import Pipelines
from ptarl_client.predictions import Predictions
from ptarl_client.protocols import Protocols
from ptarl_client.status import Status


class Client(Jobs, Insight, Monitors, Pipelines, Predictions, Protocols, Status, Audit):
    """A ptarl service. Threads may share one.

        with Client("http://127.0.0.1:8000") as client:
            model = client.train("iris.csv", "species", name="iris")
            client.predict(model, frame)

    `url` and `api_key` default to PTARL_URL and PTARL_API_KEY. A request is tried again for up to
    `retry_s` where that is safe, and given up if the service is silent for `timeout_s`: by default
    a minute, or an hour while it works through a table. `progress` shows bars; by default, on a
    terminal and in a notebook. Other keywords, such as `verify` or `proxy`, go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_s: float = 300,
        timeout_s: float | None = None,
        progress: bool | None = None,
        **httpx_options: Any,
    ) -> None:
        url = url or os.environ.get("PTARL_URL") or DEFAULT_URL
        api_key = os.environ.get("PTARL_API_KEY") if api_key is None else api_key
        self._service = Connection(url, api_key, retry_s, timeout_s, progress, httpx_options)

    def __repr__(self) -> str:
        return f"Client({self._service.transport.shown_url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.transport.close()
