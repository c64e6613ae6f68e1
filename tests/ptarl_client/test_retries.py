"""What is sent again and what is not, against scripted replies."""

import io
import pickle

import httpx
import pytest

from ptarl_client import ApiError, Client, ClientError, UnreachableError, connection, jobs
from tests.servers import free_port

DONE = httpx.Response(200, json={"id": "x", "warnings": []})
MODEL = "mdl_" + "0" * 20
CUT = httpx.ReadError("reset")
REFUSED = httpx.ConnectError("refused")


def problem(status, code, **headers):
    return httpx.Response(status, json={"code": code, "detail": f"It is {code}."}, headers=headers)


class Script:
    """Answers with each in turn, and then with the last. Its clock moves only by sleeping."""

    def __init__(self, monkeypatch, *answers, **options):
        self.answers, self.requests, self.pauses = answers, [], []
        self.sleep, self.time = self.pauses.append, lambda: 0
        monkeypatch.setattr(connection, "time", self)
        transport = httpx.MockTransport(self.answer)
        self.client = Client("http://127.0.0.1/under", "key", transport=transport, **options)

    def monotonic(self):
        return 1 + sum(self.pauses)

    def answer(self, request):
        answer = self.answers[min(len(self.requests), len(self.answers) - 1)]
        self.requests.append(request)
        if isinstance(answer, Exception):
            raise answer
        return answer


def test_a_busy_service_gets_the_same_body_and_key_when_it_asked(monkeypatch, caplog):
    busy = problem(429, "busy", **{"Retry-After": "7"})
    script = Script(monkeypatch, busy, busy, CUT, REFUSED, httpx.Response(502), DONE)
    assert script.client.upload(b"a,b\n1,2\n")["id"] == "x"
    sent = {(r.content, r.headers["Idempotency-Key"]) for r in script.requests}
    assert (len(script.requests), [body for body, _ in sent]) == (6, [b"a,b\n1,2\n"])
    assert script.pauses[:2] == [7, 7]
    assert caplog.text.count("It is busy.") == 1
    script.client.upload(b"a,b\n1,2\n")
    assert len({request.headers["Idempotency-Key"] for request in script.requests}) == 2


def test_it_gives_up_in_time(monkeypatch):
    script = Script(monkeypatch, problem(503, "database_unavailable"), retry_s=60)
    with pytest.raises(ApiError, match="database_unavailable"):
        script.client.list_models()
    assert 50 <= sum(script.pauses) <= 60


@pytest.mark.parametrize(
    ("status", "code"), [(422, "invalid_rows"), (429, "queue_full"), (500, "internal_error")]
)
def test_a_refusal_is_raised_at_once(monkeypatch, status, code):
    script = Script(monkeypatch, problem(status, code, **{"X-Request-Id": "r1"}))
    with pytest.raises(ApiError) as caught:
        script.client.get_job("j")
    error = pickle.loads(pickle.dumps(caught.value))  # as from a pool of processes
    assert (error.status, error.code, error.request_id) == (status, code, "r1")
    assert str(error) == error.detail == f"It is {code}."
    assert len(script.requests) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.set_alias(MODEL, "live"),
        lambda client: client.delete_alias("m", "live"),
        lambda client: client.erase("m", 7),
        lambda client: client.delete_monitor("m"),
        lambda client: client.set_monitor("m", id_column="id"),
    ],
)
def test_what_is_not_safe_is_sent_again_only_if_it_never_began(monkeypatch, call):
    script = Script(monkeypatch, problem(429, "busy"), REFUSED, CUT, DONE)
    with pytest.raises(UnreachableError, match="may have been carried out"):
        call(script.client)
    assert len(script.requests) == 3


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.set_alias("churn", "live"),
        lambda client: client.set_alias(MODEL, "live", if_model_id="churn:1"),
        lambda client: client.delete_alias("m", "live", if_model_id="churn:1"),
        lambda client: client.register_model("churn", "copy"),
        lambda client: client.update_model("churn", description="First."),
        lambda client: client.delete_model("churn"),
        lambda client: client.submit("ds_" + "0" * 20, settings_from="churn"),
        lambda client: client.submit("ds_" + "0" * 20, kind="score", model_id="churn"),
        lambda client: client.reread("churn"),
        lambda client: client.join_datasets(["churn"]),
        lambda client: client.delete_dataset("churn"),
    ],
)
def test_a_name_is_resolved_once_for_all_tries(monkeypatch, call):
    found = {"id": "first", "name": "churn", "warnings": [], "differences": []}
    reply = httpx.Response(200, json=found | {"items": [found]})
    script = Script(monkeypatch, reply, problem(429, "busy"), reply)
    call(script.client)
    _, *tries = (str(request.url) + request.content.decode() for request in script.requests)
    assert [("first" in sent, "churn" in sent) for sent in tries] == [(True, False)] * 2


@pytest.mark.parametrize(
    "call",
    [lambda client: client.send_labels("m", b"id,y"), lambda client: client.labelled_dataset("m")],
)
def test_a_second_try_goes_only_to_the_same_monitor(monkeypatch, call):
    old, new = (httpx.Response(200, json={"created_at": time}) for time in ("then", "now"))
    assert call(Script(monkeypatch, old, CUT, old, DONE).client)["id"] == "x"
    script = Script(monkeypatch, old, CUT, new, DONE)
    with pytest.raises(UnreachableError, match="may have been carried out"):
        call(script.client)
    assert [request.method for request in script.requests] == ["GET", "POST", "GET"]


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.predict("m", [{"a": 1}]),
        lambda client: client.download_predictions("m", b"a", io.BytesIO()),
        lambda client: client.v2_infer("m", {}),
        lambda client: client.mlflow_invoke("m", {}),
    ],
)
def test_each_prediction_has_one_key_for_all_its_tries(monkeypatch, call):
    reply = httpx.Response(200, json={"warnings": [], "parameters": {}})
    script = Script(monkeypatch, CUT, reply)
    call(script.client)
    call(script.client)
    first, again, second = (request.headers["Idempotency-Key"] for request in script.requests)
    assert first == again != second


def test_a_wait_does_not_retry_past_its_time(monkeypatch):
    script = Script(monkeypatch, problem(503, "database_unavailable", **{"Retry-After": "4"}))
    monkeypatch.setattr(jobs, "time", script)
    with pytest.raises(ClientError, match="database_unavailable") as caught:
        script.client.wait("j", timeout_s=5)
    assert (caught.value.code, script.pauses) == ("timeout", [4, 1])


def test_a_deletion_that_was_carried_out_unheard_has_succeeded(monkeypatch):
    script = Script(monkeypatch, CUT, problem(404, "not_found"))
    script.client.delete_job("j")
    with pytest.raises(ApiError, match="not_found"):
        script.client.delete_job("j")


@pytest.mark.parametrize(
    ("answer", "n_tries", "code", "cause"),
    [
        (REFUSED, 1, "unreachable", "Is `ptarl serve` running"),
        (CUT, 3, "unreachable", "reset"),
        (httpx.ReadTimeout("timed out"), 1, "timeout", "timed out"),
        (httpx.Response(200, html="<p>"), 1, "http_error", "Is it a ptarl service"),
        (httpx.Response(404, json=[1]), 1, "http_error", "status 404"),
        (httpx.Response(301, headers={"Location": "/b"}), 1, "http_error", "points to /b"),
    ],
)
def test_a_wrong_url_is_told_soon(monkeypatch, answer, n_tries, code, cause):
    script = Script(monkeypatch, answer)
    with pytest.raises(ClientError, match=cause) as caught:
        script.client.get_job("j")
    assert (caught.value.code, len(script.requests)) == (code, n_tries)


def test_pages_are_followed_under_a_proxys_prefix(monkeypatch):
    first = httpx.Response(200, json={"items": [1, 2], "next": "/v1/jobs?kind=tune&cursor=5"})
    script = Script(monkeypatch, first, httpx.Response(200, json={"items": [3], "next": None}))
    assert script.client.list_jobs(kind="tune") == [1, 2, 3]
    assert script.requests[1].url == "http://127.0.0.1/under/v1/jobs?kind=tune&cursor=5"
    assert script.requests[1].headers["Authorization"] == "Bearer key"


def test_events_go_on_after_the_last_that_came(monkeypatch):
    epoch = 'event: epoch\nid: 4\ndata: {"name": "a\u2028b"}\n\n: ping\n\nevent: ep'
    end = 'event: job\ndata: {"status": "succeeded"}\n\n'
    script = Script(monkeypatch, httpx.Response(200, text=epoch), httpx.Response(200, text=end))
    data = [event["data"] for event in script.client.events("j")]
    assert data == [{"name": "a\u2028b"}, {"status": "succeeded"}]
    assert script.requests[1].headers["Last-Event-ID"] == "4"


def test_a_download_that_breaks_off_spares_the_file(monkeypatch, tmp_path):
    def half():
        yield b"half of it"
        raise CUT

    (path := tmp_path / "model").write_bytes(b"old")
    script = Script(monkeypatch, httpx.Response(200, content=half()), retry_s=0)
    with pytest.raises(UnreachableError):
        script.client.download_model("m", path)
    assert path.read_bytes() == b"old"
    script = Script(monkeypatch, httpx.Response(200, content=half()), httpx.Response(200, text="a"))
    script.client.download_model("m", path)
    assert path.read_bytes() == b"a"


@pytest.mark.parametrize("name", ["", "..", "m/rows"])
def test_a_name_cannot_lead_to_another_route(monkeypatch, name):
    script = Script(monkeypatch, DONE)
    with pytest.raises(ClientError, match="cannot be an id or a name"):
        script.client.delete_monitor(name)
    assert not script.requests


def test_a_port_out_of_range_is_not_called():
    transport = httpx.MockTransport(lambda _: DONE)
    with (
        Client("http://127.0.0.1:80000", "key", transport=transport) as client,
        pytest.raises(UnreachableError, match="65535"),
    ):
        client.live()


def test_no_message_shows_a_secret():
    with Client(f"http://me:hunter2@127.0.0.1:{free_port()}", "") as client:
        with pytest.raises(UnreachableError) as caught:
            client.live()
        assert "hunter2" not in repr(client) + repr(caught.value)
    with pytest.raises(ClientError) as caught:
        Client("http://127.0.0.1", "hunter2\nx")
    assert "hunter2" not in repr(caught.value)
