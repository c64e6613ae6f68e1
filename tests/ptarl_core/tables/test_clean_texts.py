import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from ptarl_core.tables.cells.text import clean_text, clean_texts


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.none() | st.text(" \0ae\u0301\u00a0\ufeff\u3000é", max_size=4), max_size=6))
def test_an_array_is_cleaned_as_each_of_its_cells(cells):
    cleaned = clean_texts(pa.array(cells, pa.string())[1:])
    assert cleaned.to_pylist() == [clean_text(cell or "") or None for cell in cells[1:]]
