"""Loads one route with wrk."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import httpx

_LUA = """
wrk.method, wrk.body = "{method}", {body}
wrk.headers["Content-Type"] = "application/json"
local before, after = (wrk.body or ""):match("^(.*)<unique>(.*)$")
if before then
  math.randomseed(os.time())
  function request() return wrk.format(nil, nil, nil, before .. math.random(2^50) .. after) end
end
function done(summary, latency)
  local e = summary.errors
  print("RESULT", summary.requests, summary.duration, latency:percentile(50),
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(frozen=True)
class Target:
    client: httpx.Client
    path: str
    body: Any = None
    """`<unique>` in it stands for a random number, new in each request."""

    def load(self, connections: int, seconds: int) -> tuple[int, float, float]:
        """Requests, requests a second, and the median in ms."""
        body = "nil" if self.body is None else f"[==[{json.dumps(self.body)}]==]"
        with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
            script.write(_LUA.format(method="GET" if self.body is None else "POST", body=body))
            script.flush()
            url = f"{self.client.base_url}{self.path}"
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script.name, url]
            output = subprocess.check_output(command, text=True)
        n, microseconds, median, n_errors = map(float, re.findall("RESULT(.*)", output)[0].split())
        if n_errors:
            raise RuntimeError(f"Requests to {self.path} failed:\n{output}")
        return int(n), n / microseconds * 1e6, median / 1e3

    def during(self, action: Callable[[], Any], pause_s: float) -> tuple[float, list[float]]:
        """The seconds that `action` takes, and the ms of each request meanwhile."""
        latencies = []
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(timed, action)
            while not running.done():
                latencies.append(1e3 * timed(self.ask))
                time.sleep(pause_s)
        return running.result(), latencies

    def ask(self) -> None:
        self.client.post(self.path, json=self.body).raise_for_status()


def timed(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
