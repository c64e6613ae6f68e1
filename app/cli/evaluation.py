"""The commands that hold a model against rows."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from app.cli.connection import Output, connected
from app.cli.models import Part
from app.cli.options import Read, Ref, Table, check_table, read_options
from app.cli.terminal import Lines, exact, interval, percent, pick, section, signed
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
        found = client.evaluate_held_out(model, part=part)
    elif part:
        raise typer.BadParameter("--part is of the held-out rows, so leave out FILE.")
    else:
        options = read_options(read, "against", "metric")
        found = client.evaluate(model, file, against=against, metric=metric, **options)
    return Output(found, _evaluation_lines(found, against))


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
    if found["comparison"]:
        yield from _comparison_lines(found["comparison"], against)
        return
    yield from section(
        ["prototype", "rows", "share wrong" if found["classes"] else "rmse", "name"],
        (
            [prototype["index"], prototype["n_rows"], prototype["error"], prototype["name"]]
            for prototype in found["per_prototype"] or []
            if prototype["n_rows"]
        ),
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
    yield f"{_VERDICTS[found['verdict']]} {against}, by {found['metric']}."


def _drift_lines(found: Drift, names: dict[int, str]) -> Lines:
    yield f"{'Drift' if found['drifted'] else 'No drift'} in {found['n_rows']} rows."
    yield from section(
        ["column", "score", "p-value", "drifted"],
        pick(found["columns"], "name", "score", "p_value", "drifted"),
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
