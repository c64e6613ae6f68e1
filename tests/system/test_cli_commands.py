"""The commands that call a service, each for people and with --json."""

import csv
import io
import json
import os
import pty
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.cli.monitors import _report_lines
from app.cli.terminal import table
from tests.app.test_entities import visits_csv
from tests.system.processes import PTARL, environment
from tests.toys import toy_csv

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e"


class Shell:
    def __init__(self, url):
        self.env = {"PTARL_URL": url, "PTARL_API_KEY": None}

    def run(self, line, status=0):
        arguments = shlex.split(line)
        result = CliRunner().invoke(
            cli, arguments, env=self.env, catch_exceptions=False, color=True
        )
        assert result.exit_code == status, result.output
        return result

    def __call__(self, line):
        return self.run(line).stdout.strip()

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def rows(self, line):
        return [row.split() for row in self(line).splitlines()]

    def error(self, line, status=1):
        result = self.run(line, status)
        assert result.stdout == ""
        return result.stderr.splitlines()[-1]


@pytest.fixture
def ptarl(embedded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy.csv").write_text(toy_csv("binary", 200))
    (tmp_path / "new.csv").write_text(toy_csv("binary", 150, seed=1))
    (tmp_path / "one.csv").write_text(toy_csv("binary", 1))
    return Shell(embedded.url)


def test_datasets(ptarl, embedded):
    first = ptarl("datasets upload toy.csv --name cli-toy --read missing_values=red")
    assert ptarl.rows("datasets list")[1][:3] == [first, "200", "6"]
    assert ["colour", "categorical"] in [row[:2] for row in ptarl.rows("datasets show cli-toy")]
    assert ptarl.json("datasets show cli-toy") == embedded.api.ok("GET", f"/v1/datasets/{first}")
    assert "red" not in ptarl("datasets rows cli-toy")
    header, row = ptarl.rows("datasets rows cli-toy --offset 7 --limit 1")
    assert (header[:2], row[:2]) == (["id", "a"], ["r7", "-"])
    second = ptarl("datasets reread cli-toy --type noise=text --read skip_lines=0")
    assert ptarl.json(f"datasets join {first} {first}")["n_rows"] == 200
    assert ptarl.json(f"datasets join {first} {first} --keep-all")["n_rows"] == 400
    listed = ptarl.run("datasets list --limit 2 --json")
    assert len(json.loads(listed.stdout)) == 2 and "--limit 0" in listed.stderr
    assert second in ptarl("datasets delete cli-toy")
    assert ptarl.json("datasets show cli-toy")["id"] == first


def test_markers_of_missing_values_and_duplicate_rows(ptarl, tmp_path):
    (tmp_path / "marks.csv").write_text("x,kind\n1,a\n2,?\n3,b\n4,c\n4,c\n")
    uploaded = ptarl.run(
        "datasets upload marks.csv --read missing_values=a --read missing_values=b"
    )
    assert "5 rows (1 duplicate)" in uploaded.stderr
    assert ["duplicate", "rows", "1"] in ptarl.rows("datasets show marks.csv")
    assert [row[1] for row in ptarl.rows("datasets rows marks.csv")[1:]] == [*"---cc"]
    ptarl("reread marks.csv --read detect_missing_values=false")
    assert [row[1] for row in ptarl.rows("datasets rows marks.csv")[1:]] == [*"-?-cc"]


def test_jobs(ptarl):
    job = ptarl("compare toy.csv --target y --algorithms linear,cart --no-wait")
    assert ["status", "succeeded"] in ptarl.rows(f"jobs wait {job}")
    assert {row[1] for row in ptarl.rows(f"jobs leaderboard {job}")[3:]} == {"linear", "cart"}
    assert ptarl.rows("jobs list --kind compare")[1][:3] == [job, "compare", "succeeded"]
    dataset = ptarl.json(f"jobs show {job}")["dataset_id"]
    tuned = ptarl.json(f"tune {dataset} --target y --algorithm linear --n-trials 2")
    assert [row[0] for row in ptarl.rows(f"jobs trials {tuned['job_id']}")] == ["trial", "0", "1"]
    assert len(ptarl.rows("jobs workers")) == 2

    job = ptarl("train toy.csv --target y --max-epochs 99999 --set params.patience=99999 --no-wait")
    try:
        assert "is still" in ptarl.error(f"jobs wait {job} --timeout-s 0.1")
    finally:
        assert "cancelled" in ptarl(f"jobs cancel {job}")
    assert ptarl.error(f"jobs wait {job}") == "Error: The job was cancelled."
    assert ptarl.json(f"jobs delete {job}") == {"id": job}
    assert "`ptarl jobs list` lists them" in ptarl.error(f"jobs show {job}")


def test_scoring_gives_what_predict_gives(ptarl, trained, tmp_path):
    arguments = f"{trained('binary')['id']} new.csv --keep id,y --keep b --segment --threshold 0.2"
    expected = list(csv.DictReader(io.StringIO(ptarl(f"predict {arguments}"))))
    scored = list(csv.DictReader(io.StringIO(ptarl(f"score {arguments}"))))
    assert list(scored[0]) == list(expected[0]) and list(scored[0])[:3] == ["id", "y", "b"]
    labels = [row["prediction"] for row in expected]
    assert [row["prediction"] for row in scored] == labels
    assert [p["prediction"] for p in ptarl.json(f"predict {arguments}")["predictions"]] == labels
    job = ptarl.json(f"score {arguments} -o out.parquet")
    assert pq.read_table("out.parquet")["prediction"].to_pylist() == labels
    assert ptarl(f"jobs result {job['id']} -o out.csv") == ""
    assert list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))) == scored


def test_models(ptarl, trained):
    network = trained("binary")
    path = ptarl(f"models download {network['id']}")
    first = ptarl(f"models import {path} --name cli-copy")
    second = ptarl("models register cli-copy cli-copy")
    listed = ptarl.rows("models list cli-copy")[1:]
    assert [row[:2] for row in listed] == [[second, "cli-copy:2"], [first, "cli-copy:1"]]
    ptarl("models update cli-copy:1 --description First. --tag a=1 --tag b=2")
    assert ptarl.json("models update cli-copy:1 --tag a=")["tags"] == {"b": "2"}
    shown = ptarl.rows("models show cli-copy:1")
    assert ["description", "First."] in shown and ["id", "identifier"] in shown
    assert ptarl("models delete cli-copy") == "Deleted cli-copy:2."
    assert ptarl("models download cli-copy --onnx") == f"{first}.onnx"
    held_out = ptarl(f"models held-out {network['id']}").splitlines()[1:]
    assert len(held_out) == len(ptarl.json(f"models held-out {network['id']}")["rows"]) > 0


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_insight(ptarl, trained, task, tmp_path):
    model = trained(task)["id"]
    (tmp_path / "new.csv").write_text(toy_csv(task, 150, seed=1))
    names = [prototype["name"] for prototype in ptarl.json(f"prototypes {model}")]
    for command in (f"prototypes {model}", f"drift {model} new.csv"):
        shown = ptarl(command)
        assert all(name in shown for name in names)

    (found,) = ptarl.json(f"explain {model} one.csv")["explanations"]
    rows = ptarl.rows(f"explain {model} one.csv --top 2")
    whole = found["prediction"] if task == "regression" else max(found["probabilities"].values())
    assert sum(float(row[-1]) for row in rows[2:6]) == pytest.approx(whole, rel=0.01)
    assert len(ptarl.rows(f"what-if {model} one.csv --column b --n-points 3")) == 4
    assert len(ptarl.rows(f"neighbours {model} one.csv -k 2")) == 3

    metric = "rmse" if task == "regression" else "accuracy"
    for rows in ("new.csv", "", "--part validation"):
        score = ptarl.json(f"evaluate {model} {rows}")["metrics"][metric]
        assert [metric, f"{score:.4g}"] in ptarl.rows(f"evaluate {model} {rows}")
    same = ptarl(f"evaluate {model} new.csv --against {model}")
    assert same.splitlines()[-1].startswith("Not clearly better or worse")


def test_from_a_first_model_to_a_promoted_challenger(ptarl):
    first = ptarl("train toy.csv --target y --name cli-loop --algorithm cart")
    assert all(" then y = " in line for line in ptarl("models rules cli-loop").splitlines())
    assert ptarl("aliases set cli-loop live") == "cli-loop@live points to cli-loop:1."
    ptarl("monitors set cli-loop --id-column id")
    assert ptarl.rows("monitors set cli-loop --retention-days 7")[1][:4] == [
        "cli-loop",
        "id",
        "1",
        "7",
    ]
    assert ptarl.json("monitors show cli-loop") in ptarl.json("monitors list")
    assert ["rows", "0"] in ptarl.rows("monitors report cli-loop")

    ptarl("predict cli-loop@live new.csv")
    assert ptarl("monitors labels cli-loop toy.csv") == "Labels: 200, with a logged row: 150."
    ptarl("monitors labels cli-loop new.csv")
    assert ptarl.rows("monitors rows cli-loop --id r3")[1][2:4] == ["r3", "1"]
    assert ptarl("monitors erase cli-loop r3") == "Erased rows: 1, labels: 1."
    accuracy = ptarl.json("monitors report cli-loop")["total"]["metrics"]["accuracy"]
    shown = ptarl.rows("monitors report cli-loop --window 1h")
    assert ["1", "149", "149", "accuracy", f"{accuracy:.4g}"] in [row[:5] for row in shown]

    both = ptarl(f"datasets join toy.csv {ptarl('monitors dataset cli-loop')} --columns shared")
    erased = ptarl("monitors erase cli-loop r4 r5")
    assert erased.startswith("Erased rows: 2, labels: 2.") and both in erased
    ptarl(f"train {both} --settings-from cli-loop --name cli-loop --algorithm linear")
    Path("later.csv").write_text(toy_csv("binary", 600, seed=2))
    verdict = ptarl("evaluate cli-loop later.csv --against cli-loop@live").splitlines()[-1]
    assert verdict == "Better than cli-loop@live, by log_loss."
    second = ptarl.json(f"aliases set cli-loop live --strict --if-model-id {first}")["id"]
    assert ptarl.rows("aliases list cli-loop")[1:] == [["cli-loop@live", "2", second]]
    assert ptarl.rows("aliases history cli-loop live")[1][2:6] == ["1", "2", second, "anonymous"]

    ptarl("train toy.csv --target y --name cli-loop --algorithm linear --set positive_class=no")
    assert "give --force" in ptarl.error("aliases set cli-loop live")
    assert "Warning: Unlike version 2" in ptarl.run("aliases set cli-loop live --force").stderr
    ptarl("aliases delete cli-loop live")
    ptarl("monitors delete cli-loop")
    assert ptarl.json("aliases list cli-loop") == []
    assert "cli-loop" not in ptarl("monitors list")


def test_a_report_names_the_prototypes(ptarl, trained):
    ptarl(f"models register {trained('binary')['id']} cli-watched")
    ptarl("monitors set cli-watched")
    ptarl("predict cli-watched new.csv")
    shown = ptarl("monitors report cli-watched")
    found = ptarl.json("monitors report cli-watched")["total"]["prototypes"]
    assert max(found, key=lambda own: own["n_rows"])["name"] in shown
    ptarl("monitors delete cli-watched")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("train toy.csv", 2, "--target"),
        ("train nothing.csv --target y", 2, "does not exist"),
        ("train . --target y", 2, "is a directory"),
        ("train toy.csv --target y --set refit", 2, "NAME=VALUE"),
        ("train toy.csv --target y --set data=1", 1, "'data' cannot be set"),
        ("train toy.csv --target y --read colour=red", 1, "colour"),
        ("predict nothing toy.csv --json", 1, "nothing"),
        ("predict a/b toy.csv", 1, "cannot be an id or a name"),
        ("score m toy.csv -o nowhere/out.csv", 2, "no folder"),
        ("evaluate m --against n", 2, "need a FILE"),
        ("predict m toy.csv --read decimal=. --read decimal=,", 2, "given twice"),
        ("train toy.csv --target y --set seed=1 --set seed=2", 2, "given twice"),
        ("predict m toy.csv --keep id --read keep=y", 1, "'keep' cannot be set"),
        ("monitors erase m \udcff", 1, "not valid text"),
    ],
    ids=range(14),
)
def test_a_mistake_gets_one_line(ptarl, line, status, cause):
    assert cause in ptarl.error(line, status)


def test_a_busy_service_is_waited_for_with_the_rows_of_a_pipe(ptarl, tmp_path, monkeypatch):
    def busy_once(transport, request):
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send)
        request.read()
        return httpx.Response(429, json={"code": "busy", "detail": "It is busy."})

    send = httpx.HTTPTransport.handle_request
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", busy_once)
    os.mkfifo(pipe := tmp_path / "~$pipe.csv")  # which can be read only once
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pipe.write_text, toy_csv("binary", 200))
        result = ptarl.run("datasets upload '~$pipe.csv' --json")
    assert "Waiting, for up to 300 s: It is busy." in result.stderr
    assert json.loads(result.stdout)["n_rows"] == 200


def on_a_terminal(url, line):
    ours, theirs = pty.openpty()
    streams = {"stdout": theirs, "stderr": theirs}
    with subprocess.Popen([PTARL, *shlex.split(line)], env=environment(url=url), **streams):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # which is how its end shows
            while chunk := os.read(ours, 2**16):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_users_text_stays_text(ptarl, embedded, tmp_path):
    odd = toy_csv("binary", 100).replace("yes", f"yes{ESCAPES}").replace("red", f"red{ESCAPES}")
    (tmp_path / "odd.csv").write_text(odd.replace("noise", f"noise{ESCAPES}"))
    model = ptarl("train odd.csv --target y --algorithm cart")
    ptarl(f"models update {model} --description 'two\nlines'")
    shown = [
        ptarl.run(line).output
        for line in (
            "datasets show odd.csv",
            "datasets rows odd.csv",
            f"models show {model}",
            f"models rules {model}",
            f"evaluate {model} odd.csv",
            f"explain {model} odd.csv",
            f"drift {model} odd.csv",
        )
    ]
    shown.append(ptarl.error(f"predict {model} one.csv"))
    shown.append(on_a_terminal(embedded.url, f"predict {model} odd.csv"))
    for text in shown:
        assert "\\x1b[2J" in text
        assert not {*"\x1b\x07\x9b\u202e"} & {*text}
    assert "two\\nlines" in shown[2]
    assert f"yes{ESCAPES}" in ptarl(f"predict {model} odd.csv")  # a pipe gets the data as it is
    assert ptarl(f"models show {model} --json").isascii()


def test_a_report_shows_its_gaps(ptarl, trained):
    ptarl(f"models register {trained('binary')['id']} cli-gap")
    ptarl("monitors set cli-gap")
    gap = {"start": "2024-01-02T03:04:05Z", "end": "2024-01-02T03:06:00Z"}
    lines = _report_lines(ptarl.json("monitors report cli-gap") | {"gaps": [gap]})
    assert any(line.endswith("2024-01-02 03:04Z to 2024-01-02 03:06Z") for line in lines)


def test_columns_line_up_under_wide_letters():
    assert list(table(["a", "b"], [["東京", 1], ["e\u0301", None]])) == [
        "a     b",
        "東京  1",
        "e\u0301     -",
    ]


def test_the_split_and_both_scores_are_told(ptarl, tmp_path):
    (tmp_path / "visits.csv").write_text(visits_csv())
    trained = ptarl.run("train visits.csv --target y --algorithm linear")
    board = ptarl("compare visits.csv --target y --algorithms linear,cart")
    reason = ptarl.json(f"models show {trained.stdout}")["split"]["reason"]
    for told in (trained.stderr, ptarl(f"models show {trained.stdout}"), board):
        assert (
            told.index(reason) < told.index("rows of new entities") < told.index("known entities")
        )
    model = ptarl.json("train visits.csv --target y --algorithm linear --split-by random")
    assert model["split"]["by"] == "random"
