from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.connection import Group, Output
from app.cli.job_results import score_lines
from app.cli.options import DEFAULT_LIMIT, Destination, File, Limit, Name, Ref, newest, pairs
from app.cli.terminal import (
    Lines,
    cell,
    csv_destination,
    exact,
    fields,
    moment,
    pick,
    section,
    table,
    tell,
)
from ptarl_client import Client
from ptarl_client.replies import Model

cli = Group("models", "List, describe and move models.")

Part = Annotated[
    Literal["test", "validation"] | None,
    typer.Option(help="Which held-out rows.  [default: test, if the model has them]"),
]


@cli.connected("list")
def list_models(
    client: Client,
    name: Annotated[str | None, typer.Argument(help="Only this name's versions.")] = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Output:
    """List the models."""
    found = newest(client.list_models, limit, name)
    rows = (
        [m["id"], versioned(m), m["aliases"], m["algorithm"], _score(m), moment(m["created_at"])]
        for m in found
    )
    return Output(found, table(["id", "name", "aliases", "algorithm", "score", "created"], rows))


@cli.connected()
def show(client: Client, model: Ref) -> Output:
    """Show a model, its scores and its features."""
    found = client.get_model(model)
    return Output(found, _model_lines(found))


@cli.connected()
def update(
    client: Client,
    model: Ref,
    description: Annotated[str | None, typer.Option(help="An empty one removes it.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="NAME=VALUE", help="NAME= removes it.")
    ] = None,
) -> Output:
    """Set a model's description and tags."""
    changes: dict[str, Any] = {} if description is None else {"description": description or None}
    if tags:
        changes["tags"] = {name: value or None for name, value in pairs(tags).items()}
    if not changes:
        raise typer.BadParameter("Give --description or --tag.")
    found = client.update_model(model, **changes)
    return Output(found, fields(_about(found)))


@cli.connected()
def register(
    client: Client,
    model: Ref,
    name: Name,
    threshold: Annotated[float | None, typer.Option(help="The copy's, for two classes.")] = None,
) -> Output:
    """Copy MODEL as the next version of NAME, and print the copy's id."""
    return _made(client.register_model(model, name, threshold=threshold))


@cli.connected()
def download(
    client: Client,
    model: Ref,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="[default: ID.ptarl, or ID.onnx]")
    ] = None,
    onnx: Annotated[bool, typer.Option("--onnx", help="A network as an ONNX graph.")] = False,
) -> Output:
    """Write a model's file, and print its path."""
    found = client.get_model(model)
    path = output or Path(f"{Path(found['id']).name}.{'onnx' if onnx else 'ptarl'}")
    (client.download_onnx if onnx else client.download_model)(found, path)
    return Output({"id": found["id"], "path": str(path)}, [str(path)])


@cli.connected("import")
def import_model(
    client: Client,
    file: File,
    name: Annotated[str | None, typer.Option(help="Make it this name's next version.")] = None,
) -> Output:
    """Serve a model's file, and print the model's id."""
    return _made(client.import_model(file, name))


@cli.connected()
def held_out(
    client: Client, model: Ref, part: Part = None, output: Destination = None, as_json: bool = False
) -> Output | None:
    """Write the rows behind a model's scores, with its answers: CSV, or -o NAME.parquet."""
    if as_json and output:
        raise typer.BadParameter("JSON goes to stdout, so leave out --output.")
    if as_json:
        return Output(client.held_out(model, part=part))
    with csv_destination(output) as destination:
        client.download_held_out(model, destination, part=part)
    return None


@cli.connected()
def rules(client: Client, model: Ref) -> Output:
    """Show a single tree as rules."""
    found = client.rules(model)
    return Output(found, (f"{rule['text']} ({rule['n_rows']} rows)" for rule in found))


@cli.connected()
def delete(client: Client, model: Ref) -> Output:
    """Delete one version: of a bare name, the newest."""
    client.delete_model(found := client.get_model(model))
    return Output({"id": found["id"]}, [f"Deleted {versioned(found) or found['id']}."])


def versioned(model: Model) -> str | None:
    return model["name"] and f"{model['name']}:{model['version']}"


def _made(model: Model) -> Output:
    if name := versioned(model):
        tell(f"Made {name}.")
    return Output(model, [model["id"]])


def _score(model: Model) -> str:
    metric, scores = "rmse" if model["task"] == "regression" else "accuracy", model["metrics"]
    if scores["test"]:
        return f"{metric} {cell(scores['test'].get(metric))}"
    return f"{metric} {cell(scores['validation'].get(metric))} (validation)"


def _about(model: Model) -> dict[str, Any]:
    return {
        "id": model["id"],
        "name": versioned(model),
        "aliases": model["aliases"],
        "description": model["description"],
        "tags": [f"{name}={value}" for name, value in model["tags"].items()],
    }


def _model_lines(model: Model) -> Lines:
    yield from fields(
        {
            **_about(model),
            "algorithm": model["algorithm"],
            "task": model["task"],
            "target": model["target"],
            "classes": list(map(exact, model["classes"] or [])),
            "threshold": model["threshold"],
            "prototypes": model["n_prototypes"],
            "dataset": model["dataset_id"],
            "job": model["job_id"],
            "created": moment(model["created_at"]),
        }
    )
    yield ""
    yield from score_lines(model)
    if model["metrics_note"]:
        yield model["metrics_note"]
    importance = dict(pick(model["feature_importance"], "name", "importance"))
    features = [
        [c["name"], c["type"] + ", optional" * c.get("optional", False), importance.get(c["name"])]
        for c in model["features"]
    ]
    features.sort(key=lambda row: -(row[-1] or 0))
    yield from section(["feature", "type", "importance"], features)
    yield from section(["left out", "why"], pick(model["ignored_columns"], "name", "reason"))
    yield from (f"Warning: {warning}" for warning in model["warnings"])
