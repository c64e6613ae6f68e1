import random

import pytest

from ptarl_core.tables.files import delimited
from tests.ptarl_core.tables.reading import read


def test_rows_repeat_if_they_are_understood_alike():
    rows = ["1.0,2024-01-31,a,true", "1,31 Jan 2024, a ,TRUE", "1,2024-01-31,A,true"]
    rows += ["?,2024-01-31,,false", ",2024-01-31,NULL,false", "0,2024-01-31,,false"]
    table = read("\n".join(["n,day,label,flag", *rows, "-0,2024-01-31,,false"]))
    assert table.info.n_duplicate_rows == 3


@pytest.mark.parametrize("sizes", [[2], [2, 2, 2], [3] * 7, [10**6, 10**6, 10**6, 2], [50, 50]])
def test_the_count_is_that_of_the_rows_shown(sizes, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_LENGTH", 1000)
    chance = random.Random(0)
    rows = [[chance.randrange(size) for size in sizes] for _ in range(300)]
    rows += [[*row[:-1], chance.randrange(sizes[-1])] for row in chance.choices(rows, k=100)]
    lines = [",".join(f"{'v' * (i % 2)}{cell}" for i, cell in enumerate(row)) for row in rows]
    table = read("\n".join([",".join("abcdefg"[: len(sizes)]), *lines]))
    assert table.info.n_duplicate_rows == len(rows) - len(set(lines)) > 0
