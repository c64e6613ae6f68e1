"""Files of each format, as their usual programs write them."""

import io
import json

import openpyxl
import xlwt


def xlsx(rows, formats=None, merged=()):
    """`formats` has the number format of a column, by its place."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for column, number_format in (formats or {}).items():
        for row in range(2, len(rows) + 1):
            book.active.cell(row, column + 1).number_format = number_format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def xls(rows, formats=None, merged=()):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    styles = {column: xlwt.easyxf(num_format_str=text) for column, text in (formats or {}).items()}
    for number, row in enumerate(rows):
        for column, value in enumerate(row):
            if value is not None:
                sheet.write(number, column, value, styles.get(column, xlwt.Style.default_style))
    for cells in merged:
        left, top, right, bottom = openpyxl.utils.range_boundaries(cells)
        sheet.merge(top - 1, bottom - 1, left - 1, right - 1)
    book.save(file)
    return file.getvalue()


def json_lines(rows):
    return "\n".join(map(json.dumps, rows))
