"""Throwaway Postgres, PgBouncer, Redis and S3 on free loopback ports."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from pyarrow import fs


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
        self.as_owner = {"cwd": self.folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            shutil.chown(self.folder, "postgres")
            self.as_owner["user"] = "postgres"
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
        subprocess.run(initdb, check=True, capture_output=True, **self.as_owner)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.process = subprocess.Popen(
            [self.programs / "postgres", *options], stderr=subprocess.DEVNULL, **self.as_owner
        )
        wait_for(lambda: self._psql("SELECT 1").returncode == 0, "Postgres")

    def new_database(self, name=None, user="admin"):
        name = name or f"test_{secrets.token_hex(4)}"
        if user != "admin":
            self._psql(f"CREATE USER {user}").check_returncode()
        self._psql(f"CREATE DATABASE {name} OWNER {user}").check_returncode()
        return f"postgresql://{user}@127.0.0.1:{self.port}/{name}"

    def new_role(self, password):
        """One that must give its password, which the others need not."""
        name, rules = f"role_{secrets.token_hex(4)}", self.folder / "data/pg_hba.conf"
        rules.write_text(f"host all {name} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        self._psql(f"CREATE USER {name} PASSWORD '{password}'").check_returncode()
        self._psql("SELECT pg_reload_conf()").check_returncode()
        return name

    @contextmanager
    def frozen(self):
        """Its kernel goes on accepting connections and acknowledging what is sent."""
        self.process.send_signal(signal.SIGSTOP)
        children = ["pgrep", "-P", str(self.process.pid)]
        family = [*map(int, subprocess.check_output(children).split()), self.process.pid]
        with frozen(family):
            yield

    def _psql(self, statement):
        url = f"postgresql://admin@127.0.0.1:{self.port}/postgres"
        return subprocess.run([self.programs / "psql", url, "-c", statement], capture_output=True)


class PgBouncer(_Server):
    """In transaction mode, with so few sessions that every client comes to share them."""

    def __init__(self, postgres):
        self._program = require("pgbouncer", shutil.which("pgbouncer", path="/usr/sbin"))
        self._postgres, self.port = postgres, free_port()

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")

    def start(self):
        settings = self._postgres.folder / f"pgbouncer-{self.port}.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port} user=admin\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_round_robin = 1\n"
        )
        self.process = subprocess.Popen(
            [self._program, settings], stderr=subprocess.DEVNULL, **self._postgres.as_owner
        )
        wait_for(lambda: accepts(self.port), "PgBouncer")

    def stop(self):
        self.process.kill()  # from 1.23, SIGTERM waits for its clients
        self.process.wait(30)


class Redis(_Server):
    def __init__(self, *options, tls=False):
        self.port = free_port()
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}/0"
        ports = ["--port", "0", "--tls-port"] if tls else ["--port"]
        own = ["--bind", "127.0.0.1", *ports, str(self.port), "--save", ""]
        self._command = [require("redis-server"), *options, *own]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(lambda: accepts(self.port), "Redis")


class S3(_Server):
    """SeaweedFS, with one bucket."""

    stop_signal = signal.SIGKILL  # it would take ten seconds to tell its master
    bucket, key_id, secret = "bucket", "test-key-id", "test-secret-key"

    def __init__(self, folder):
        self._program, self._folder = require("weed"), folder
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        self._ports = {
            f"-{part}.port{protocol}": ports.pop()
            for part in ("master", "volume", "filer", "s3")
            for protocol in ("", ".grpc")
        }
        self.endpoint = f"http://127.0.0.1:{self._ports['-s3.port']}"

    def start(self):
        keys = {"accessKey": self.key_id, "secretKey": self.secret}
        user = {
            "name": "test",
            "credentials": [keys],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self._folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        options = """
            -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
            -master.volumeSizeLimitMB=256 -volume.max=64 -filer.localSocket=filer.sock
            -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0
        """.split()  # noqa: SIM905
        ports = (f"{name}={port}" for name, port in self._ports.items())
        self.process = subprocess.Popen(
            [self._program, "server", *options, *ports],
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_for(lambda: accepts(self._ports["-s3.port"]), "SeaweedFS")
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.files = fs.S3FileSystem(
            access_key=self.key_id,
            secret_key=self.secret,
            region="us-east-1",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )
        self.files.create_dir(self.bucket)

    def connection(self, prefix, **more):
        keys = {"access_key_id": self.key_id, "secret_access_key": self.secret}
        return {"url": f"s3://{self.bucket}/{prefix}", "endpoint": self.endpoint, **keys, **more}


@contextmanager
def frozen(pids):
    def send(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)
