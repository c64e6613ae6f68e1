import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.bodies import json_shape
from app.api.bodies.json import parse_json
from app.errors import InvalidRequestError

TRICKY = st.text('[]{}"\\a,', max_size=6)
DOCUMENTS = st.recursive(
    TRICKY, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY, inner, max_size=3)
)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, database=None, deadline=None)
@given(DOCUMENTS)
def test_depth_counts_brackets_outside_strings_only(value):
    body = json.dumps([value]).encode()
    assert parse_json(body, depth([value])) == [value]
    with pytest.raises(InvalidRequestError, match="max_json_depth"):
        parse_json(body, depth(value))


def n_rows(value):
    if isinstance(value, dict):
        return max(map(n_rows, value.values()), default=1)
    return max(len(value), 1) if isinstance(value, list) else 1


@settings(derandomize=True, database=None, deadline=None)
@given(DOCUMENTS, st.integers(1, 9))
def test_rows_are_counted_wherever_the_text_is_cut(value, size):
    document = {"rows": value}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_shape, "_SCAN_BYTES", size)
        *_, shape = json_shape.shapes(json.dumps(document).encode())
    assert (shape.depth, shape.n_rows) == (depth(document), n_rows(document))


@pytest.mark.parametrize("row", [{"a": 1.5, "b": "é\U0001f600"}, {"a": 1}, [1, 2.5, None]])
def test_a_large_body_is_read_as_a_small_one_is(row):
    body = json.dumps([row] * 200_000).encode()
    assert parse_json(body, 3) == [row] * 200_000
    for bad in (
        body[:-1],
        body[:-1] + b',"\\ud800"]',
        body[:-1] + rb',"\\ud83d\ude00"]',
        body[:-1] + b',"\xff"]',
    ):
        with pytest.raises(InvalidRequestError, match="not valid JSON"):
            parse_json(bad, 3)
