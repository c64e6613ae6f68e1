"""Small files that stand for huge tables."""

import io
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

TEXT = "x" * 30_000


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd", **options)
    return file.getvalue()


def shared_text(kind, n_rows, **others):
    """`others`, and a column `note` in which all rows but the first hold TEXT."""
    codes = pa.array(np.zeros(n_rows, np.int32), mask=np.arange(n_rows) == 0)
    note, options = pa.DictionaryArray.from_arrays(codes, [TEXT]), {"store_schema": False}
    if kind == "categorical":
        options = {}
    elif kind == "list":
        note = pa.ListArray.from_arrays(np.arange(n_rows + 1), note)
    elif kind == "struct":
        note = pa.StructArray.from_arrays([np.zeros(n_rows), note], ["n", "text"])
    elif kind in ("prefixes", "fixed width"):
        block = pa.array([TEXT] * 256, pa.string() if kind == "prefixes" else pa.binary(len(TEXT)))
        note = pa.chunked_array([block] * (n_rows // 256))
        if kind == "prefixes":
            options = {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}}
    columns = {name: pa.repeat(value, n_rows) for name, value in others.items()}
    return parquet({"note": note, **columns}, **options)


def workbook(shared, n_rows, n_columns):
    """Every cell is the first of the `shared` strings."""
    book, plain, file = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["a"])
    book.save(plain)
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    strings = "".join(f"<si><t>{text}</t></si>" for text in shared)
    rows = ("<row>" + '<c t="s"><v>0</v></c>' * n_columns + "</row>") * n_rows
    sheet = f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>"
    listed = (
        '<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.openxmlformats-'
        'officedocument.spreadsheetml.sharedStrings+xml"/></Types>'
    )
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        parts = {name: old.read(name).decode() for name in old.namelist()} | {
            "xl/sharedStrings.xml": f"<sst {space}>{strings}</sst>",
            "xl/worksheets/sheet1.xml": sheet,
        }
        for name, text in parts.items():
            new.writestr(name, text.replace("</Types>", listed))
    return file.getvalue()


def sparse_lines(n_rows, n_keys):
    return "".join(json.dumps({f"k{i % n_keys}": 1}) + "\n" for i in range(n_rows)).encode()
