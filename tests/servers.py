"""Throwaway Postgres and Redis on free loopback ports."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def require(program, found=None):
    """Skips where a program is absent; but under CI its tests must run."""
    found = found or shutil.which(program)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"{program} is not installed"
        )
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class _Server:
    process = None
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(30)


class Postgres(_Server):
    stop_signal = signal.SIGINT  # "fast": it does not wait for its clients

    def __init__(self):
        in_debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self.programs = Path(require("initdb", in_debian)).parent
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self._as_owner = {"cwd": self.folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            shutil.chown(self.folder, "postgres")
            self._as_owner["user"] = "postgres"
        initdb = [
            self.programs / "initdb",
            "--no-sync",
            "-U",
            "admin",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "data",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **self._as_owner)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.process = subprocess.Popen(
            [self.programs / "postgres", *options], stderr=subprocess.DEVNULL, **self._as_owner
        )
        wait_for(lambda: self._psql("SELECT 1").returncode == 0, "Postgres")

    def new_database(self, name=None, user="admin"):
        name = name or f"test_{secrets.token_hex(4)}"
        if user != "admin":
            self._psql(f"CREATE USER {user}").check_returncode()
        self._psql(f"CREATE DATABASE {name} OWNER {user}").check_returncode()
        return f"postgresql://{user}@127.0.0.1:{self.port}/{name}"

    def _psql(self, statement):
        url = f"postgresql://admin@127.0.0.1:{self.port}/postgres"
        return subprocess.run([self.programs / "psql", url, "-c", statement], capture_output=True)


class Redis(_Server):
    def __init__(self, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        own = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._command = [require("redis-server"), *options, *own]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(lambda: accepts(self.port), "Redis")
