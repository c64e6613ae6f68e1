"""A generated table, written in any dialect, reads back the same."""

import csv
import datetime
import gzip
import io

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ptarl_core.errors import PTaRLError
from tests.ptarl_core.tables.reading import read

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

WORDS = st.text('abé€ ,;|\t"\n', max_size=8).map(lambda middle: f"w{middle}z")
DATES = st.dates(datetime.date(1970, 1, 1), datetime.date(2060, 1, 1))
# Each column's first value leaves its decimal mark or date order in no doubt.
KINDS = {
    "integer": (7, st.integers(-(10**9), 10**9)),
    "real": (0.25, st.integers(-(10**8), 10**8).map(lambda n: n / 100)),
    "word": ("word", WORDS),
    "date": (datetime.date(2024, 1, 31), DATES),
    "boolean": (True, st.booleans()),
}


@st.composite
def tables(draw):
    kinds = ["real", *draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4))]
    n_rows = draw(st.integers(2, 10))
    columns = {}
    for position, kind in enumerate(kinds):
        first, values = KINDS[kind]
        cells = values if position == 0 else st.none() | values
        columns[f"{kind} {position}é"] = [
            first,
            *draw(st.lists(cells, min_size=n_rows, max_size=n_rows)),
        ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@st.composite
def files(draw, rows):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    marks = pick(str.maketrans("", ""), str.maketrans(".,", ",."))
    number_format, date_format = (
        pick("", ","),
        pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"),
    )

    def spell(value):
        if isinstance(value, bool | str | None):
            return value
        if isinstance(value, datetime.date):
            return value.strftime(date_format)
        return format(value, number_format).translate(marks)

    text, line_end = io.StringIO(), pick("\n", "\r\n", "\r")
    text.write(pick("", "A title" + line_end * 2))
    dialect = {"delimiter": pick(*",;\t|"), "quoting": pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)}
    for cells in [list(rows[0]), *(map(spell, row.values()) for row in rows)]:
        line = io.StringIO()
        csv.writer(line, **dialect).writerow(cells)
        text.write(line.getvalue().removesuffix("\r\n") + line_end)
    data = text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return pick(bytes, gzip.compress)(data)


@settings(SEEDED, max_examples=150)
@given(st.data())
def test_a_table_reads_back_the_same(data):
    rows = data.draw(tables())
    expected = [
        {k: v.isoformat() if isinstance(v, datetime.date) else v for k, v in row.items()}
        for row in rows
    ]
    assert read(data.draw(files(rows))).rows == expected


@settings(SEEDED, max_examples=300)
@given(
    st.lists(
        st.sampled_from([*",,;\t\"\\'\n\n\r {}.-\0", "a", "1", "NA", "é", "1/2/24", '"a":']),
        max_size=25,
    )
)
def test_any_text_is_read_or_refused_in_our_own_words(pieces):
    try:
        table = read("".join(pieces))
    except PTaRLError as error:
        message = str(error)
    else:
        assert table.rows
        return
    assert message.endswith(".")
