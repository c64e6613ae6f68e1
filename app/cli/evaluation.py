"""The commands that hold a model against rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.connection import Output, connected
from app.cli.models import Part
from app.cli.options import Read, Ref, Table, check_table, read_options
from app.cli.terminal import Lines, cell, exact, interval, percent, pick, section, signed
from ptarl_client import Client
from ptarl_client.replies import Comparison, Drift, Evaluation

_VERDICTS = {
    "better": "Better than",
    "worse": "Worse than",
    "unclear": "Not clearly better or worse than",
}


@connected
def evaluate(
    client: Client,
    model: Ref,
    file: Annotated[
        str | None,
        typer.Argument(
            callback=check_table, help="Or a dataset's id.  [default: the model's held-out rows]"
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Score each of its groups of rows.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="In place of the model's own.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare with it, on the same rows.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help="To compare by.  [default: log_loss or rmse]")
    ] = None,
    part: Part = None,
    read: Read = None,
) -> Output:
    """Score MODEL on rows that have its target."""
    if file is None:
        if against or metric or read:
            raise typer.BadParameter("--against, --metric and --read need a FILE.")
        found = client.evaluate_held_out(model, part=part, by=by, threshold=threshold)
    elif part:
        raise typer.BadParameter("--part is of the held-out rows, so leave out FILE.")
    else:
        options = read_options(read, "by", "threshold", "against", "metric")
        found = client.evaluate(
            model, file, by=by, threshold=threshold, against=against, metric=metric, **options
        )
    return Output(found, _evaluation_lines(found, against))


@connected
def report(
    client: Client,
    model: Ref,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Compare its groups. Repeatable.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="A labelled dataset.  [default: the model's held-out rows]")
    ] = None,
    part: Part = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: ID-report.html]")
    ] = None,
) -> Output:
    """Write MODEL's report, one HTML file to print and sign, and print its path."""
    found = client.get_model(model)
    path = output or Path(f"{Path(found['id']).name}-report.html")
    client.download_report(found, path, by=by or [], part=part, dataset=dataset)
    return Output({"id": found["id"], "path": str(path)}, [str(path)])


@connected
def drift(
    client: Client,
    model: Ref,
    file: Table,
    significance: Annotated[
        float | None, typer.Option(help="The chance of a false alarm, over all the tests.")
    ] = None,
    read: Read = None,
) -> Output:
    """Compare rows with MODEL's training data. It needs no labels."""
    options = read_options(read, "significance")
    found = client.drift(model, file, significance=significance, **options)
    described = client.prototypes(found["model_id"]) if found["prototypes"] else []
    return Output(found, _drift_lines(found, dict(pick(described, "index", "name"))))


def _evaluation_lines(found: Evaluation, against: str | None) -> Lines:
    yield f"{found['model_id']}, on {found['n_rows']} rows"
    yield from section(["metric", "score"], found["metrics"].items())
    classes = pick(found["per_class"], "label", "n_rows", "precision", "recall", "f1")
    yield from section(
        ["class", "rows", "precision", "recall", "f1"],
        ([exact(label), *scores] for label, *scores in classes),
    )
    if found["groups"]:
        yield from _group_lines(found)
    if found["comparison"]:
        yield from _comparison_lines(found["comparison"], against)
    if found["groups"] or found["comparison"]:
        return
    yield from section(
        ["prototype", "rows", "share wrong" if found["classes"] else "rmse", "name"],
        (
            [prototype["index"], prototype["n_rows"], prototype["error"], prototype["name"]]
            for prototype in found["per_prototype"] or []
            if prototype["n_rows"]
        ),
    )


def _group_lines(found: Evaluation) -> Lines:
    def name(value: Any) -> str:
        return exact(value) or "(missing)"

    def figure(group: Mapping[str, Any], measure: str) -> str:
        value, ends = group.get(measure, group["metrics"].get(measure)), group["intervals"]
        return cell(value) + f" ({interval(ends.get(measure))})" * (measure in ends)

    measures = ["accuracy", "log_loss"] if found["classes"] else ["rmse", "mae", "mean_residual"]
    if found["thresholds"]:
        measures = ["share_flagged", "false_positive_rate", "false_negative_rate", "accuracy"]
    yield from section(
        [str(found["by"]), "rows", *measures],
        (
            [name(group["value"]), group["n_rows"], *(figure(group, x) for x in measures)]
            for group in found["groups"] or []
        ),
    )
    gaps = pick(found["gaps"], "measure", "highest", "lowest", "difference", "interval", "verdict")
    yield from section(
        ["largest gap in", "highest", "lowest", "difference", "95% interval", "verdict"],
        ([x, name(a), name(b), gap, interval(ends), told] for x, a, b, gap, ends, told in gaps),
    )


def _comparison_lines(found: Comparison, against: str | None) -> Lines:
    def cells(part: Mapping[str, Any]) -> list[Any]:
        difference = [signed(part["difference"]), interval(part["interval"]), part["verdict"]]
        return [part["score"], part["other_score"], *difference]

    header = [found["metric"], "other", "difference", "95% interval", "verdict"]
    yield from section(
        ["prototype", "rows", *header, "name"],
        (
            [prototype["index"], prototype["n_rows"], *cells(prototype), prototype["name"]]
            for prototype in found["per_prototype"] or []
            if prototype["n_rows"]
        ),
    )
    yield from section(header, [cells(found)])
    yield ""
    yield found["summary"]
    yield f"{_VERDICTS[found['verdict']]} {against}, by {found['metric']}."


def _drift_lines(found: Drift, names: dict[int, str]) -> Lines:
    yield {
        "drifted": f"Drift in {found['n_rows']} rows.",
        "stable": f"No drift in {found['n_rows']} rows.",
        "too_few_rows": "Too few rows to tell: it takes 50, here and in training.",
    }[found["verdict"]]
    yield from section(
        ["column", "score", "p-value", "drifted", "importance"],
        pick(found["columns"], "name", "score", "p_value", "drifted", "importance"),
    )
    yield from section(
        ["prototype", "share before", "share now", "p-value", "drifted", "name"],
        (
            [
                prototype["index"],
                percent(prototype["reference_share"]),
                percent(prototype["share"]),
                prototype["p_value"],
                prototype["drifted"],
                names[prototype["index"]],
            ]
            for prototype in found["prototypes"] or []
        ),
    )
