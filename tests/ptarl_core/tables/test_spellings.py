"""No cell is merged with another, changes its size or loses its column without a word."""

from datetime import date, timedelta

import pytest

from tests.ptarl_core.tables.reading import read, read_column

DAYS = [date(2022, 12, 25) + timedelta(9 * i) for i in range(30)]
NUMBERS = [f"{i}.25" for i in range(1, 31)]


@pytest.mark.parametrize(
    "form",
    [
        "%y-%m-%d",
        "%y/%m/%d",
        "%y.%m.%d",
        "%y-%b-%d",
        "%d/%m/%y",
        "%m-%d-%y",
        "%d-%b-%y",
        "%Y%m%d",
        "%Y%m%dT000000",
        "%Y%m%d000000",
        "%a %b %d 00:00:00 +0000 %Y",
        "%d/%b/%Y:00:00:00",
    ],
)
def test_days_in_any_spelling(form):
    table = read_column([day.strftime(form) for day in DAYS])
    assert table.cells("x") == [day.isoformat() for day in DAYS]
    assert ("`date_order`" in table.warnings) if form[1] == "y" else not table.warnings


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["Jan-15", "Dec '16"], ["2015-01-01", "2016-12-01"]),
        (["2024-Q1", "Q3 2024", "2024M02"], ["2024-01-01", "2024-07-01", "2024-02-01"]),
        (["2024-01-31 24:00", "2024-01-31 23:00"], ["2024-02-01T00:00:00", "2024-01-31T23:00:00"]),
        (["00:00", "24:00"], ["00:00:00", "24:00:00"]),
        (["26:00:00", "1:02:03", "1 day, 0:00:01", "0 days 00:01:00"], [93_600, 3723, 86_401, 60]),
        (["1h 30m", "45m", "PT2H", "2 days"], [5400, 2700, 7200, 172_800]),
        ([" $ 4.50 ", " $ -   "], [4.5, 0]),
        (["5kg", "6.5kg"], [5, 6.5]),
        (["80s", "90s"], ["80s", "90s"]),
        (["+491701234567", "+491701234568"], ["+491701234567", "+491701234568"]),
        (["20240131", "20240132"], [20240131, 20240132]),
        (["3", "3.0", ".5", "0.5"], [3, 3, 0.5, 0.5]),
        (["950.5", "1,200", "12"], [950.5, 1200, 12]),
        ([*NUMBERS, "-3.5", "-100.5"], [*map(float, NUMBERS), -3.5, -100.5]),
    ],
)
def test_what_is_clear_is_read_with_no_warning(cells, values):
    table = read_column(cells)
    assert (table.cells("x"), table.warnings) == (values, "")


@pytest.mark.parametrize(
    ("cells", "last", "told"),
    [
        (["1.1", "1.10"] * 2, "1.10", "'1.1' and '1.10'"),
        ([f"2.{i}" for i in range(1, 11)], "2.10", "read as labels"),
        ([f"{i % 2}.{i}" for i in range(30)], 1.29, "read as one number"),
        ([*NUMBERS, "1.250"], 1.25, "read as one number"),
        (["12", "45E1"], "45E1", "read as codes"),
        (["250.1", "008.45"], 8.45, "'008.45'"),
        (["1", "2", "3", str(10**19), str(10**19 + 1)], str(10**19 + 1), "read as labels"),
        ([*NUMBERS, "2,125"], 2125, "'2,125'"),
        ([*(n.replace(".", ",") for n in NUMBERS), "2.125"], 2125, "'2.125'"),
        ([*NUMBERS, "-200", "-200.0"], None, "'-200' in 2 rows"),
        ([*NUMBERS, "9999"], None, "`detect_missing_values=false`"),
        (["1.5", ":", "2.5 b"], 2.5, "flags"),
        (["1:02:03", "59:30"], 3570, "m:ss"),
        (["8:00", "26:30"], 95_400, "h:mm"),
        (["01/13/2024", "14/02/2024"], "14/02/2024", "day first ('14/02/2024')"),
        (["13/02/24", "15/03/21", "20/01/25"], "2025-01-20", "dmy or ymd"),
    ],
)
def test_what_is_in_doubt_is_told(cells, last, told):
    table = read_column(cells)
    assert table.cells("x")[-1] == last
    assert told in table.warnings


@pytest.mark.parametrize(
    "form",
    [
        "{}k",
        "<{}.5",
        "{}.5*",
        "{} 1/2",
        "{},- €",
        "{}. März 2024",
        "2024-W{:02}",
        "10h{:02}",
        "2024-01-{:02} 10:00 EST",
        "10:00 {}/01/2024",
        "2024:01:{:02} 10:00:00",
    ],
)
def test_a_column_that_we_cannot_read_quotes_a_cell(form):
    warnings = read_column([form.format(i) for i in range(1, 29)]).warnings
    assert "seems to hold" in warnings
    assert repr(form.format(1)) in warnings


@pytest.mark.parametrize(
    "form", ["A{}", "10.0.0.{}", "1.2.{}", "555-01{:02}", "{} Main St", "{:05}"]
)
def test_codes_and_text_earn_no_warning(form):
    assert read_column([form.format(i) for i in range(1, 29)]).warnings == ""


def test_two_digit_years_fall_in_one_run_that_the_user_can_move():
    cells = [f"31/01/{year % 100:02}" for year in range(1941, 2004)]
    table = read_column(cells)
    assert (table.column("x").min, table.column("x").max) == ("1941-01-31", "2003-01-31")
    assert "`century_start`" in table.warnings
    table = read_column(cells, century_start=2000)
    assert (table.cells("x")[0], table.warnings) == ("2041-01-31", "")


def test_a_stated_sentinel_is_missing_and_not_told():
    table = read_column([*NUMBERS, "-200", "-200"], missing_values=["-200"])
    assert (table.column("x").n_missing, table.warnings) == (2, "")


def test_a_quoted_na_is_a_value_where_a_bare_one_is_missing():
    table = read('"grade","kind","n"\n"NA","oak",1\n"good",NA,NA\n"bad","ash",3\n')
    assert (table.cells("grade")[0], table.cells("kind")[1], table.warnings) == ("NA", None, "")


@pytest.mark.parametrize(
    ("name", "form"), [("x", "%m%d%Y"), ("x", "%d%m%Y"), ("x", "%Y-%j"), ("date", "%y%m%d")]
)
def test_dates_that_are_only_digits_are_told(name, form):
    cells = [(date(2023, 1, 9) + timedelta(11 * i)).strftime(form) for i in range(40)]
    found = read("\n".join([f"{name},n", *(f"{cell},{i % 3}" for i, cell in enumerate(cells))]))
    assert f"seems to hold dates, but '{cells[0]}'" in found.warnings
