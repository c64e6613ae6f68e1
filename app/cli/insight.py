"""The commands that ask a model why."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from app.cli.connection import Output, connected
from app.cli.options import File, Read, Ref, read_options
from app.cli.terminal import Lines, cell, exact, percent, section, signed, table
from ptarl_client import Client
from ptarl_client.replies import Explanation, Fields, Label

_LEAST_COORDINATE = 0.005
_MOST_CLASSES = 3


@connected
def prototypes(client: Client, model: Ref) -> Output:
    """Show MODEL's prototypes, and the rows that belong to each."""
    found = client.prototypes(model)
    rows = (
        [p["index"], p.get("n_rows"), percent(p["row_share"]), _outcome(p["outcome"]), p["name"]]
        for p in found
    )
    return Output(found, table(["prototype", "rows", "share", "outcome (95%)", "name"], rows))


@connected
def explain(
    client: Client,
    model: Ref,
    file: File,
    for_class: Annotated[
        str | None, typer.Option(help="Split this class's probability from its mean.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="[default: the model's own]")] = None,
    top: Annotated[int, typer.Option(min=1, help="Columns and prototypes to show.")] = 5,
    read: Read = None,
) -> Output:
    """Split each prediction for FILE by column and by prototype.

    A predicted class is measured against the rows on the other side of the cut.
    """
    options = read_options(read, "for_class", "threshold", "reasons")
    found = client.explain(model, file, for_class=for_class, threshold=threshold, **options)
    lines = [_explanation_lines(row, top, for_class is None) for row in found["explanations"]]
    return Output(found, _by_row(lines))


@connected
def what_if(
    client: Client,
    model: Ref,
    file: File,
    column: Annotated[str, typer.Option(help="The column to vary.")],
    n_points: int | None = None,
    read: Read = None,
) -> Output:
    """Predict each row of FILE as one column runs over its training values."""
    options = read_options(read, "column", "n_points")
    found = client.what_if(model, file, column, n_points=n_points, **options)
    rows = (
        [number, exact(point["value"]), _answer(point["prediction"], point["probabilities"])]
        for number, curve in enumerate(found["curves"], 1)
        for point in curve["points"]
    )
    return Output(found, table(["row", found["column"], "prediction"], rows))


@connected
def neighbours(
    client: Client,
    model: Ref,
    file: File,
    k: Annotated[int | None, typer.Option("--k", "-k", help="How many for each row.")] = None,
    dataset: Annotated[str | None, typer.Option(help="[default: the model's own]")] = None,
    read: Read = None,
) -> Output:
    """Find a dataset's nearest rows to each row of FILE."""
    found = client.neighbours(model, file, k=k, dataset=dataset, **read_options(read, "k"))
    near = [(n, hit) for n, row in enumerate(found["rows"], 1) for hit in row["neighbours"]]
    names = list(near[0][1]["row"]) if near else []
    rows = (
        [n, hit["index"], hit["distance"], exact(hit["target"]), *map(exact, hit["row"].values())]
        for n, hit in near
    )
    return Output(found, table(["row", "index", "distance", "target", *names], rows))


def _outcome(outcome: Fields | None) -> Any:
    if outcome is None:
        return None
    if not outcome["classes"]:
        return cell(outcome["mean"]) + _between(outcome["interval"], cell)
    commonest = sorted(outcome["classes"].items(), key=lambda item: -item[1])[:_MOST_CLASSES]
    intervals, whole = outcome["intervals"] or {}, "{:.0%}".format
    return [f"{label} {whole(x)}{_between(intervals.get(label), whole)}" for label, x in commonest]


def _between(interval: list[float] | None, shown: Callable[[float], str]) -> str:
    return " ({} to {})".format(*map(shown, interval)) if interval else ""


def _answer(prediction: Label, probabilities: dict[str, float] | None) -> str:
    if not probabilities:
        return cell(prediction)
    chance = probabilities.get(label := str(exact(prediction)))
    return label if chance is None else f"{label} ({percent(chance)})"


def _by_row(parts: list[Lines]) -> Lines:
    for number, lines in enumerate(parts, 1):
        if number > 1:
            yield ""
        yield f"Row {number}: {next(lines)}"
        yield from (line and f"  {line}" for line in lines)


def _explanation_lines(found: Explanation, top: int, is_of_decision: bool) -> Lines:
    cut = "" if found["threshold"] is None else f", at a threshold of {cell(found['threshold'])}"
    yield _answer(found["prediction"], found["probabilities"]) + cut
    start, parts = ["(baseline)", "", found["baseline"]], found["features"]
    if is_of_decision and found["probabilities"]:
        start = ["(the other side of the cut)", "", found["reasons_baseline"]]
        parts = [reason | {"name": reason["column"]} for reason in found["reasons"]]
    rows = [[part["name"], exact(part["value"]), signed(part["attribution"])] for part in parts]
    if rest := parts[top:]:  # so that the column still adds up
        rows[top:] = [[f"({len(rest)} more)", "", signed(sum(f["attribution"] for f in rest))]]
    label = exact(found["explained_class"])
    header = ["column", "value", "adds" if label is None else f"adds to P({label})"]
    yield from table(header, [start, *rows])
    leading = sorted(found["prototypes"] or [], key=lambda part: -part["coordinate"])[:top]
    yield from section(
        ["prototype", "coordinate", "name"],
        (
            [prototype["index"], percent(prototype["coordinate"]), prototype["name"]]
            for prototype in leading
            if prototype["coordinate"] >= _LEAST_COORDINATE
        ),
    )
