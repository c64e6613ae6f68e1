"""`rediss://`, against a Redis whose certificate is for 127.0.0.1 alone."""

import subprocess
from contextlib import closing

import pytest

from app.broker import Broker
from tests.servers import PgBouncer, Redis, require
from tests.system.processes import PTARL, Process, Service, environment, run_ptarl
from tests.toys import toy_csv


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out certificate.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    command = [require("openssl"), *request.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"


@pytest.fixture(scope="module")
def redis(certificate):
    files = ["--tls-cert-file", certificate, "--tls-key-file", certificate.with_name("key.pem")]
    with Redis(*files, "--tls-auth-clients", "no", tls=True) as server:
        yield server


CASES = [
    ("127.0.0.1", "", "self-signed certificate"),
    ("127.0.0.1", "?ssl_check_hostname=false", "self-signed certificate"),
    ("127.0.0.1", "?ssl_ca_certs={ca}", None),
    ("localhost", "?ssl_ca_certs={ca}", "Hostname mismatch"),
    ("localhost", "?ssl_ca_certs={ca}&ssl_check_hostname=false", None),
    ("localhost", "?ssl_cert_reqs=none", None),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0] + case[1])
def test_the_certificate_is_checked_unless_the_url_says_not(case, redis, certificate, caplog):
    host, options, refusal = case
    number = 1 + CASES.index(case)  # Kombu shares connections that differ only in ssl_* options
    url = f"rediss://{host}:{redis.port}/{number}{options.format(ca=certificate)}"
    with closing(Broker(url)) as broker:
        assert broker.publish("job", "cpu") == (refusal is None)
    if refusal:
        assert refusal in caplog.text and "ssl_ca_certs" in caplog.text


def test_a_job_runs_over_tls_and_pgbouncer(redis, certificate, postgres, tmp_path):
    with PgBouncer(postgres) as bouncer:
        urls = {
            "database_url": bouncer.new_database(),
            "broker_url": f"{redis.url}?ssl_ca_certs={certificate}",
        }
        run_ptarl("migrate", **urls).check_returncode()
        with (
            Process([PTARL, "worker", "--device", "cpu"], tmp_path, environment(**urls)),
            Service(tmp_path, **urls) as service,
        ):
            content = toy_csv("binary", 100)
            model = service.api.train(content, algorithm="cart", params={})
            assert len(service.api.predict(model["id"], content)["predictions"]) == 100
