"""Binary floats, as the decimals that were meant."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.table import Floats

EXACT_INTEGERS = 2**53
_FIRST_WITH_EXPONENT = 1e10  # as Arrow spells them
_FEW = 32


def widened(values: np.ndarray) -> Floats:
    """0.1 in 32 or 16 bits becomes 0.1, not 0.10000000149. Whole numbers stay as they are."""
    if len(values) < _FEW:
        return np.array([float(x if x.is_integer() else str(x)) for x in values])
    if values.itemsize == 2:  # Arrow would spell every digit
        distinct, places = np.unique(values, return_inverse=True)
        shortest = distinct.astype(str).astype(np.float64)[places]
    else:
        shortest = pa.array(values).cast(pa.string()).cast(pa.float64()).to_numpy()
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return np.where(values == np.trunc(values), values, np.asarray(shortest))


def float_texts(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """An id that a gap in its column has made a float keeps its digits. NaN is an empty cell."""
    numbers = values.to_numpy(zero_copy_only=False)
    if values.type == pa.float16():
        numbers = widened(numbers)
    texts = pa.array(numbers, from_pandas=True).cast(pa.string())
    if (is_long := (np.abs(numbers) >= _FIRST_WITH_EXPONENT) & np.isfinite(numbers)).any():
        long = np.asarray(texts.filter(is_long).cast(pa.float64()))
        is_long[is_long] = is_whole = (long % 1 == 0) & (np.abs(long) <= EXACT_INTEGERS)
        digits = pa.array(long[is_whole].astype(np.int64)).cast(pa.string())
        texts = pc.replace_with_mask(texts, pa.array(is_long), digits)
    return texts
