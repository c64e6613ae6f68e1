import sys
from typing import Annotated, Any, Literal

import typer

from app.cli.connection import Group, Output, connected
from app.cli.options import DEFAULT_LIMIT, File, Limit, Read, newest, pairs, read_options
from app.cli.terminal import Lines, exact, fields, moment, section, table, tell
from app.examples import ExampleName, example_csv
from ptarl_client import Client
from ptarl_client.options import RereadOptions
from ptarl_client.replies import Dataset

cli = Group("datasets", "Store tables, and look into them.")

DatasetRef = Annotated[str, typer.Argument(help="An id; or a name, for the newest that has it.")]


@cli.connected()
def upload(
    client: Client,
    file: File,
    name: Annotated[str | None, typer.Option(help="[default: the file's]")] = None,
    read: Read = None,
) -> Output:
    """Store FILE, and print the dataset's id."""
    return made(client.upload(file, name, **read_options(read, "name")))


@cli.connected("import")
def import_dataset(
    client: Client,
    connection: Annotated[str, typer.Argument(help="One of `ptarl datasets connections`.")],
    table: Annotated[str | None, typer.Option(help="NAME or SCHEMA.NAME.")] = None,
    query: Annotated[str | None, typer.Option(help="One SELECT.")] = None,
    path: Annotated[str | None, typer.Option(help="A file, or a folder of Parquet files.")] = None,
    name: Annotated[str | None, typer.Option(help="[default: the table's or the file's]")] = None,
    read: Read = None,
) -> Output:
    """Make a dataset from CONNECTION, and print its id."""
    options: Any = {option: _typed(option, text) for option, text in read_options(read).items()}
    source = {"table": table, "query": query, "path": path}
    return made(client.import_dataset(connection, **source, name=name, read=options or None))


@cli.connected()
def connections(client: Client) -> Output:
    """List the databases and buckets that the operator named."""
    found = client.list_connections()
    rows = ([c["name"], c["kind"], "read, write" if c["write"] else "read"] for c in found)
    return Output(found, table(["name", "kind", "access"], rows))


@cli.connected("list")
def list_datasets(client: Client, limit: Limit = DEFAULT_LIMIT) -> Output:
    """List the datasets."""
    found = newest(client.list_datasets, limit)
    rows = (
        [d["id"], d["n_rows"], len(d["columns"]), moment(d["created_at"]), d["name"]] for d in found
    )
    return Output(found, table(["id", "rows", "columns", "created", "name"], rows))


@cli.connected()
def show(client: Client, dataset: DatasetRef) -> Output:
    """Show how a dataset was read, and its columns."""
    found = client.get_dataset(dataset)
    return Output(found, _dataset_lines(found))


@cli.connected("rows")
def show_rows(
    client: Client,
    dataset: DatasetRef,
    offset: Annotated[int, typer.Option(help="Rows to skip.")] = 0,
    limit: Annotated[int, typer.Option(help="Rows to show.")] = 20,
) -> Output:
    """Show some rows, as they were understood."""
    found = client.get_dataset(dataset)
    rows = client.dataset_rows(found, offset=offset, limit=limit)
    names = [column["name"] for column in found["columns"]]
    return Output(rows, table(names, ([exact(row[name]) for name in names] for row in rows)))


@connected
def reread(
    client: Client,
    dataset: DatasetRef,
    read: Read = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="COLUMN=TYPE", help="Such as zip=categorical."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="[default: the dataset's]")] = None,
) -> Output:
    """Read DATASET again with other options or types, and print the new dataset's id."""
    options = read_options(read, "name", "column_types")
    request: dict[str, Any] = {option: _typed(option, text) for option, text in options.items()}
    if types:
        request["column_types"] = pairs(types)
    found = client.reread(dataset, name, **request)
    return Output(found, [found["id"]])


cli.command()(reread)  # and `ptarl reread`


@cli.connected()
def join(
    client: Client,
    datasets: Annotated[list[str], typer.Argument(help="Ids or names, the oldest first.")],
    name: str | None = None,
    columns: Annotated[
        Literal["same", "shared"], typer.Option(help="shared keeps the columns that all have.")
    ] = "same",
    id_column: Annotated[
        str | None, typer.Option(help="Keep the newest row of each of these. [default: guessed]")
    ] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Drop no row.")] = False,
) -> Output:
    """Put DATASETS end to end without copies, and print the new dataset's id."""
    return made(
        client.join_datasets(
            datasets, name, columns=columns, id_column=id_column, keep_all=keep_all
        )
    )


@cli.connected()
def delete(client: Client, dataset: DatasetRef) -> Output:
    """Delete a dataset. Its models stay."""
    client.delete_dataset(found := client.get_dataset(dataset))
    return Output({"id": found["id"]}, [f"Deleted {found['id']} ({found['name']})."])


def example(name: Annotated[ExampleName, typer.Argument()] = "iris") -> None:
    """Print a small public table to try things on. Its target is the last column."""
    sys.stdout.write(example_csv(name))


def made(dataset: Dataset) -> Output:
    n_duplicates = dataset["n_duplicate_rows"]
    rows = f"{dataset['n_rows']} rows" + (f" ({n_duplicates} duplicate)" if n_duplicates else "")
    tell(f"{dataset['name']}: {rows}, {len(dataset['columns'])} columns")
    return Output(dataset, [dataset["id"]])


def _typed(option: str, text: Any) -> Any:
    """As JSON needs it. An empty one is guessed again, and a wrong one is left to the service."""
    from pydantic import TypeAdapter, ValidationError

    hint: Any = RereadOptions.__annotations__.get(option)
    try:
        return TypeAdapter(hint).validate_python(text or None)
    except ValidationError:
        return text


def _dataset_lines(dataset: Dataset) -> Lines:
    reading = dataset["reading"]
    yield from fields(
        {
            "id": dataset["id"],
            "name": dataset["name"],
            "created": moment(dataset["created_at"]),
            "rows": dataset["n_rows"],
            "duplicate rows": dataset["n_duplicate_rows"] or None,
            "bytes": dataset["n_bytes"],
            **{name: reading[name] for name in ("format", "encoding", "delimiter", "sheet")},
        }
    )
    rows = (
        [column["name"], column["type"], column["n_missing"], _n_distinct(column), _values(column)]
        for column in dataset["columns"]
    )
    yield from section(["column", "type", "missing", "distinct", "values"], rows)
    yield from (f"Warning: {warning}" for warning in dataset["warnings"])


def _n_distinct(column: dict[str, Any]) -> str:
    return f"{column['n_distinct']}{'' if column['n_distinct_is_exact'] else '+'}"


def _values(column: dict[str, Any]) -> Any:
    if column["min"] is not None:
        return f"{exact(column['min'])} to {exact(column['max'])}"
    return [exact(top["value"]) for top in column["top_values"][:4]]
