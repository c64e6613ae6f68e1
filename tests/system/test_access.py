import re
import socket

from tests.app.test_every_route import CASES
from tests.servers import free_port, wait_for
from tests.system.processes import Api, Service, run_ptarl
from tests.toys import toy_csv


def test_keys_guard_every_route(tmp_path):
    def create(scope):
        made = run_ptarl("keys", "create", "--scope", scope, "--name", f"{scope} key", cwd=tmp_path)
        return re.search(r"key_\w+", made.stderr)[0], made.stdout.strip()

    with Service(tmp_path) as service, Api(service.url) as api:
        assert api.get("/v1/models").status_code == 200
        keys = dict(map(create, ("admin", "predict")))
        (admin_id, admin), (_, caller) = keys.items()
        wait_for(lambda: api.get("/v1/models").status_code == 401, "keys to be needed")

        def status(method, path, key):
            return api.request(method, path, headers={"Authorization": f"Bearer {key}"}).status_code

        document, guarded = api.ok("GET", "/openapi.json"), []
        for template, methods in document["paths"].items():
            path = re.sub(r"{\w+}", "x", template)
            for method, operation in methods.items():
                if "/health/" in path:
                    api.ok(method, path)
                    continue
                assert operation["security"]
                if path.startswith("/v2"):
                    assert "Bearer" in api.ok(method, path, 401)["error"]
                else:
                    api.refused(method, path, 401, "unauthorized", "Bearer")
                guarded.append((method, path))
                assert status(method, path, "wrong") == 401
                assert status(method, path, admin) in (200, 404, 422)
                assert (status(method, path, caller) != 403) == (
                    CASES[operation["operationId"]].scope == "predict"
                )

        # A loaded model and plain rows take a way of their own, which must be as shut.
        with Api(service.url, admin) as trusted:
            trusted.train(toy_csv("binary"), name="m", algorithm="linear", params={})
        row = {"a": 1.0, "b": 1.0, "noise": 1.0, "colour": "red"}
        inputs = [
            {"name": k, "shape": [1], "datatype": "BYTES", "data": [v]} for k, v in row.items()
        ]

        def plain_statuses(key):
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return {
                api.post(path, json=body, headers=headers).status_code
                for path, body in (
                    ("/v1/models/m/predict", {"rows": [row]}),
                    ("/v1/models/m/invocations", {"instances": [row]}),
                    ("/v2/models/m/infer", {"inputs": inputs}),
                )
            }

        assert [plain_statuses(key) for key in (caller, None, "wrong")] == [{200}, {401}, {401}]

        # The refusal comes although the promised body never does.
        for path in ("/v1/datasets", "/v1/jobs"):
            with socket.create_connection(("127.0.0.1", service.port), timeout=20) as client:
                head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n"
                client.sendall(
                    f"{head}Content-Type: multipart/form-data; boundary=x\r\n\r\n".encode()
                )
                assert client.recv(100).startswith(b"HTTP/1.1 401")

        for key_id, key in keys.items():
            run_ptarl("keys", "revoke", key_id, cwd=tmp_path).check_returncode()
            wait_for(lambda key=key: status("GET", "/v1/models", key) == 401, "the revocation", 5)
            assert {status(method, path, key) for method, path in guarded} == {401}
            assert plain_statuses(key) == {401}
        api.refused("GET", "/v1/models", 401, "unauthorized")
        assert re.search(
            rf"{admin_id} +admin +revoked .* admin key",
            run_ptarl("keys", "list", cwd=tmp_path).stdout,
        )
    for file in tmp_path.rglob("*"):
        assert file.is_dir() or admin.encode() not in file.read_bytes()


def test_beyond_loopback_it_will_not_start_without_a_key(tmp_path):
    result = run_ptarl("serve", "--host", "0.0.0.0", "--port", free_port(), cwd=tmp_path)
    assert result.returncode == 1
    assert "no API key" in result.stderr
    assert "--allow-keyless" in result.stderr


def test_with_no_key_a_web_page_cannot_drive_the_service(embedded, trained):
    api, path = embedded.api, f"/v1/models/{trained('binary')['id']}/predict"
    rows = {"rows": [{"a": 1.0, "b": 1.0, "noise": 1.0, "colour": "red"}]}
    api.ok("POST", path, json=rows)
    for headers in (
        {"Host": "site.example"},
        {"Origin": "https://site.example"},
        {"Origin": "null"},
    ):
        api.refused("GET", "/v1/models", 403, "forbidden", "loopback", headers=headers)
        api.refused("POST", path, 403, "forbidden", "loopback", headers=headers, json=rows)
    api.ok("GET", "/v1/models", headers={"Origin": embedded.url})
