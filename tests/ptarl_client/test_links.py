"""Dead links, proxies and redirects, on real sockets."""

import gc
import json
import os
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from app.cli import cli
from ptarl_client import Client, ClientError, UnreachableError, connection, transport

JOB = {"id": "j", "status": "running", "warnings": []}


class Handler(BaseHTTPRequestHandler):
    """Tells what it was sent. The first part of the path says how it behaves."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, mode, rest = self.path.split("/", 2)
        self.server.n_requests += 1
        if mode == "dead" or (mode in ("dying", "flaky") and self.server.n_requests == 2):
            self.server.is_closing.wait()
            return
        if mode == "slow":
            self.server.is_closing.wait(0.6)
        status = "succeeded" if mode == "flaky" and self.server.n_requests > 2 else "running"
        sent = {"body": body.decode(), "key": self.headers["Authorization"], "status": status}
        self.send_response(int(mode) if mode.isdigit() else 200)
        self.send_header("Location", f"/moved/{rest}")
        self.end_headers()
        self.wfile.write(json.dumps(JOB | sent).encode())

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class Socks(Handler):
    """Accepts a SOCKS5 connection, and then answers as the host that was asked for."""

    def handle(self):
        for n_bytes, reply in [(3, b"\5\0"), (10, b"\5\0\0\1" + bytes(6))]:
            self.rfile.read(n_bytes)
            self.wfile.write(reply)
        super().handle()


class NoSocks(Handler):
    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"SSH-2.0\r\n")


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.n_requests, server.is_closing = 0, threading.Event()
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.is_closing.set()
            server.shutdown()


@pytest.fixture
def url(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(connection, "_LAST_REPLY_S", 0.2)
    with serving(Handler) as server:
        yield f"http://{server.address}"


def error_of(url, *words):
    result = CliRunner().invoke(cli, [*words, "--url", url], catch_exceptions=False)
    assert result.exit_code == 1
    return result.stderr


@pytest.mark.timeout(30)
@pytest.mark.parametrize("mode", ["dead", "dying"])
@pytest.mark.parametrize("options", [{}, {"timeout_s": 600}, {"timeout": None}])
def test_a_wait_ends_in_time_on_a_dead_link(url, mode, options):
    with Client(f"{url}/{mode}", "", **options) as client, pytest.raises(ClientError) as caught:
        client.wait("j", timeout_s=0.2)
    assert (type(caught.value), caught.value.code) == (ClientError, "timeout")


@pytest.mark.timeout(30)
def test_only_work_on_a_table_may_take_long(url, monkeypatch):
    monkeypatch.setattr(transport, "SHORT_S", 0.2)
    with Client(f"{url}/slow", "") as client:
        assert client.upload(b"a")["body"] == client.evaluate("m", b"a")["body"] == "a"
        assert client.held_out("m") and client.predict("m", [{}] * 1000)
    with Client(f"{url}/dead", "") as client:
        for call in (client.list_jobs, lambda: client.predict("m", [{}])):
            with pytest.raises(UnreachableError, match="timed out"):
                call()
    with Client(f"{url}/dead", "", timeout_s=0.1) as client, pytest.raises(UnreachableError):
        client.upload(b"a")


@pytest.mark.timeout(30)
def test_a_wait_outlasts_a_connection_that_died(url, monkeypatch):
    monkeypatch.setattr(transport, "SHORT_S", 0.5)
    with Client(f"{url}/flaky", "") as client:
        assert client.wait("j")["status"] == "succeeded"


def test_a_password_in_the_url_is_sent_only_if_there_is_no_key(url):
    for key, sent in [("secret", "Bearer secret"), ("", "Basic bWU6cHc=")]:
        with Client(url.replace("//", "//me:pw@"), key) as client:
            assert client.get_job("j")["key"] == sent


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_keeps_the_request_or_is_refused(url, status):
    assert "It points to /moved" in error_of(f"{url}/{status}", "datasets", "upload", __file__)
    with Client(f"{url}/{status}", "", follow_redirects=True) as client:
        if status < 307:  # these would turn it into a GET
            with pytest.raises(ClientError, match="It points to /moved"):
                client.upload(b"a,b")
        else:
            assert client.upload(b"a,b")["body"] == "a,b"


def test_a_socks_proxy_is_used(url, monkeypatch):
    with serving(Socks) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
        with Client(url, "") as client:
            assert client.upload(b"a,b")["body"] == "a,b"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with Client(url, "") as client:
            client.get_job("j")
        assert proxy.n_requests == 1


@pytest.mark.timeout(30)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # httpcore leaves these sockets open
def test_a_proxy_that_is_of_no_use_gets_one_line(url, monkeypatch):
    with serving(NoSocks) as proxy:
        for scheme in ("socks", "socks4", "socks5"):
            monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hunter2@{proxy.address}")
            (line,) = error_of(url, "jobs", "list").splitlines()
            assert "ALL_PROXY" in line and "hunter2" not in line
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        assert "timed out" in error_of(url, "jobs", "wait", "j", "--timeout-s", "0.1")
    gc.collect()
