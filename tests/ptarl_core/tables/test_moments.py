"""Time zones, and dates that are counted from 1970."""

import io

import pandas as pd
import pytest

from ptarl_core.errors import ConfigError, RowsError
from ptarl_core.tables import Column, plan_join
from ptarl_core.tables.frames import as_frame, rows_from_frame, table_from_frame
from tests.ptarl_core.tables.reading import read, read_column, sent

TOKYO = ["2024-03-01T08:30:00+09:00", "2024-03-02 21:00:00+0900"]
BERLIN = ["2024-01-01T08:30:00+01:00", "2024-07-01T08:30:00+02:00"]
LOCAL = ["2024-03-01 08:30", "2024-03-02 21:00"]
DAYS = ["2024-01-31", "2024-02-01"]


def trained_on(cells):
    return read_column(cells).column("x").rules()


def test_a_bare_time_is_in_the_one_zone_of_training():
    cells = [TOKYO[0], "2024-03-01T08:30:00", "1 Mar 2024 8:30", "2024-02-29T23:30Z", 1709249400000]
    assert sent(trained_on(TOKYO), cells) == [TOKYO[0]] * 5
    times = trained_on(["08:30-05:00", "22:00-05:00"])
    assert sent(times, ["22:00", "03:00Z"]) == ["22:00:00-05:00"] * 2


@pytest.mark.parametrize(
    ("training", "cell", "cause"),
    [
        (LOCAL, TOKYO[0], "have no offset"),
        (LOCAL, "2024-03-01T08:30:00Z", "have no offset"),
        (["08:30", "21:00"], "08:30+09:00", "have no offset"),
        (BERLIN, "2024-03-01T08:30:00", "have several"),
    ],
)
def test_a_time_that_cannot_be_placed_is_refused(training, cell, cause):
    with pytest.raises(RowsError, match=cause):
        sent(trained_on(training), [cell])


@pytest.mark.parametrize("training", [TOKYO, BERLIN, LOCAL, ["2024-01-01 09:00+09:00"] * 2])
def test_times_can_be_sent_back_as_they_are_shown(training):
    shown = read_column(training).cells("x")
    assert sent(trained_on(training), shown) == sent(trained_on(training), training) == shown


def test_a_day_is_the_one_that_is_written():
    assert sent(trained_on(DAYS), ["2024-03-01T00:00:00+09:00"]) == ["2024-03-01"]


def test_an_earlier_model_takes_every_time_as_utc():
    column = Column(name="x", type="datetime", resolution="datetime", reading_version=2)
    assert sent(column, [TOKYO[0], LOCAL[0]]) == ["2024-02-29T23:30:00", "2024-03-01T08:30:00"]


def test_typed_times_keep_their_zone():
    local = pd.DataFrame({"x": pd.to_datetime(LOCAL)})
    zoned = local.assign(x=local["x"].dt.tz_localize("Asia/Tokyo"))
    assert read(zoned.to_parquet()).cells("x")[0] == TOKYO[0]
    table = table_from_frame(as_frame(zoned), {}, named=True)
    rows = rows_from_frame(local, table.columns, table.columns, "model")
    assert rows.values["x"].tolist() == table.values["x"].tolist() == [1709249400, 1709380800]


def test_a_join_needs_one_clock():
    def joined(*parts):
        return plan_join([read_column(x).info for x in parts], ["a", "b"], only_shared=False)[0][0]

    assert (joined(TOKYO, TOKYO).zone, joined(TOKYO, BERLIN).zone) == ("+09:00", "mixed")
    with pytest.raises(ConfigError, match="one clock"):
        joined(TOKYO, LOCAL)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_date_may_be_counted_from_1970(unit):
    count = pd.Timestamp("2024-10-04").as_unit(unit).asm8.astype(int).item()
    assert sent(trained_on(DAYS), [count, f"{count}.0"]) == ["2024-10-04"] * 2
    with pytest.raises(RowsError, match="not a clear date"):
        sent(trained_on(DAYS), [123456])


def test_a_date_may_be_a_spreadsheets_day_number():
    assert sent(trained_on(DAYS), [45322, "45322.25"]) == [
        "2024-01-31T00:00:00",
        "2024-01-31T06:00:00",
    ]
    table = read("day,sales_per_day,time\n45322,45322,45322\n45323,45323,45323\n")
    assert table.rows[0] == {"day": "2024-01-31", "sales_per_day": 45322, "time": 45322}
    assert "day numbers" in table.warnings


def test_dates_are_read_as_pandas_writes_them():
    days = ["1955-05-05", "1969-12-31", "1970-01-01", "1970-01-21", "1971-06-01", "1999-09-09"]
    counts = pd.to_datetime(days).as_unit("ms").astype(int).tolist()
    assert sent(trained_on(days), counts) == days
    frame = pd.DataFrame({"birth_date": counts, "created_at": 1709249400123, "bytes": counts})
    frame.to_json(file := io.BytesIO(), orient="records")
    table = read(file.getvalue())
    assert (table.cells("birth_date"), table.cells("bytes")) == (days, counts)
    assert table.cells("created_at")[0] == "2024-02-29T23:30:00.123000"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["10.00.00", "9.30.15", "10.01.24"], ["10:00:00", "09:30:15", "10:01:24"]),
        (
            ["10/03/2004 18.00.00", "13/03/2004 9.30"],
            ["2004-03-10T18:00:00", "2004-03-13T09:30:00"],
        ),
        (["10.01.24", "23.01.24"], ["2024-01-10", "2024-01-23"]),
    ],
)
def test_times_may_have_points_for_colons(cells, values):
    assert read_column(cells).cells("x") == sent(trained_on(cells), cells) == values
