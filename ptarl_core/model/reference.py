"""A summary of the training rows, column by column. It holds cells, but no whole row."""

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.model.fingerprints import Fingerprints
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import FIRST_CATEGORY, MISSING, OTHER
from ptarl_core.preprocessing.scaling import cut_points
from ptarl_core.tables.table import Categories, Floats, Indices, Table, Values

SEVERAL_ROWS = 5
"""What so many rows have in common is no one's own."""

WILD_WIDTHS = 3
"""A number is wild if it lies so many widths of the training range beyond that range."""

_N_CUTS = 100
_FLOAT32_ERROR = 2.0**-22
_COMMON_SHARE, _NEARBY = 0.03, 0.05  # of the rows; of a standard deviation


class ColumnReference(Record):
    name: str
    n_missing: int
    cuts: list[float] | None
    """Values of a numeric or datetime column, rising. Null for a categorical one."""
    counts: list[int]
    """Rows up to each cut and above the one before; or rows of each category's code."""
    is_text: bool = False
    """The cuts are then of the texts' lengths."""
    is_entity: bool = False
    """Its categories are ids: new ones are no drift, and none is named to a caller."""
    design_effect: float | None = None
    """Where an entity has several rows: how many rows tell as much as one independent row."""

    @property
    def n_bins(self) -> int:
        return len(self.counts) if self.cuts is None else len(self.cuts) + 3

    def common_categories(self, encoder: Encoder) -> list[str]:
        """Those of several rows."""
        labels = next(f.categories for f in encoder.categories if f.column == self.name)
        counts = zip(labels, self.counts[FIRST_CATEGORY:], strict=True)
        return [label for label, count in counts if count >= SEVERAL_ROWS and not self.is_entity]

    def common_values(self) -> Floats:
        """The numbers of several rows. That is known only if they are so few that each is a cut."""
        cuts = np.array(self.cuts)
        return cuts[(np.array(self.counts) >= SEVERAL_ROWS) & (len(cuts) <= _N_CUTS // 2)]

    def inner_cuts(self) -> Floats:
        """Cuts that are several rows apart, and have several at or beyond them on either side."""
        cuts, below = np.array(self.cuts), np.cumsum(self.counts)
        counts = np.array(self.counts) if len(cuts) <= _N_CUTS // 2 else 1
        is_inner = np.minimum(below, below[-1] - below + counts) >= SEVERAL_ROWS
        if not is_inner.any():
            return np.array([np.average(cuts, weights=self.counts)])
        places = np.flatnonzero(is_inner)
        apart = np.unique(below[places] // SEVERAL_ROWS, return_index=True)[1]
        return cuts[np.unique([*places[apart], places[-1]])]

    def bins_of(self, values: Values, encoder: Encoder) -> Indices:
        """A category's code. For a number: under the cuts, up to each, over them, or missing; or,
        beyond `n_bins`, wildly under or wildly over."""
        values = summarised(values, self.is_text)
        if isinstance(values, Categories):
            return encoder.codes_in(self.name, values)
        bins = np.searchsorted(self._edges(), values)
        if self.cuts and (reach := WILD_WIDTHS * (self.cuts[-1] - self.cuts[0])):
            bins[values < self.cuts[0] - reach] = self.n_bins
            bins[values > self.cuts[-1] + reach] = self.n_bins + 1
        return np.where(np.isnan(values), self.n_bins - 1, bins)

    def count(self, values: Values, encoder: Encoder) -> Indices:
        return np.bincount(self.bins_of(values, encoder), None, self.n_bins + 2)

    def _edges(self) -> Floats:
        """A little wide of the cuts. Else the rows at a cut would all change their bin when they
        come as float32, or when a common value moves by a trifle."""
        if not self.cuts:
            return np.empty(0)
        cuts, shares = np.array(self.cuts), np.divide(self.counts, sum(self.counts))
        deviation = np.hypot.reduce((cuts - cuts @ shares) * np.sqrt(shares))
        room = np.fmax(
            _FLOAT32_ERROR * np.abs(cuts), _NEARBY * deviation * (shares > _COMMON_SHARE)
        )
        halves = np.diff(cuts / 2) if len(cuts) > 1 else np.array([np.inf])
        above = np.fmin(room, [*halves, halves[-1]][: len(cuts)])
        lowest = cuts[0] - min(above[0], abs(cuts[0]) / 2)  # -1 is not near 0, but a marker
        return np.array([np.nextafter(lowest, -np.inf), *(cuts + above)])


class Reference(Record):
    columns: list[ColumnReference]
    coordinates: list[list[float]] | None = None
    """Of a sample of validation rows, by the part of the model that has not learned them."""
    leads: list[int] | None = None
    """Those rows' segments."""
    network_coordinates: list[list[float]] | None = None
    """By the first network alone, where the model has more. Drift is tested on these: several
    folds' answers scatter less than one's, and trees know their training rows by heart."""
    fingerprints: Fingerprints | None = None
    class_shares: list[float] | None = None
    """Under `class_weight`, those that it evened out."""


def describe_columns(
    table: Table, rows: Indices, names: list[str], encoder: Encoder, entities: Indices | None = None
) -> list[ColumnReference]:
    """`entities` numbers the entity of each of the table's rows."""
    references = []
    for name in names:
        is_text = table.column(name).type == "text"
        values = summarised(table.values[name][rows], is_text)
        if isinstance(values, Categories):
            counts = encoder.count_codes(name, values)
            cuts, n_missing = None, int(counts[MISSING])
        else:
            known = values[~np.isnan(values)]
            cuts, n_missing = cut_points(known, _N_CUTS).tolist(), len(values) - len(known)
            counts = np.bincount(np.searchsorted(cuts, known))
        references.append(
            ColumnReference(
                name=name,
                n_missing=n_missing,
                cuts=cuts,
                counts=counts.tolist(),
                is_text=is_text,
                is_entity=table.column(name).optional,
                design_effect=None if entities is None else _design_effect(values, entities[rows]),
            )
        )
    return references


def _design_effect(values: Values, entities: Indices) -> float:
    """How much more the entities' shares of each category, or half of the numbers, vary than they
    would by chance."""
    if isinstance(values, Categories):
        kinds = values.codes + 1
    else:
        middle = np.quantile(np.nan_to_num(values), 0.5, method="lower")
        is_high = values > middle if (values > middle).any() else values >= middle
        kinds = np.where(np.isnan(values), 2, is_high)
    shares, sizes = np.bincount(kinds) / len(kinds), np.bincount(entities)
    counts = np.unique(entities * len(shares) + kinds, return_counts=True)[1]
    alike = shares @ shares
    squares = counts @ counts - 2 * sizes[entities] @ shares[kinds] + sizes @ sizes * alike
    return max(1.0, float(squares / (len(kinds) * (1 - alike)))) if alike < 1 else 1.0


def summarised(values: Values, is_text: bool) -> Values:
    """A text counts as its length."""
    if not is_text or not isinstance(values, Categories):
        return values
    return np.array([*map(len, values.labels), np.nan])[values.codes]


def made_up_rows(reference: Reference, encoder: Encoder, n_rows: int) -> dict[str, Values]:
    """Each column spread evenly over its training distribution, and shuffled on its own."""
    rng = np.random.default_rng(0)
    labels = {feature.column: feature.categories for feature in reversed(encoder.categories)}
    values: dict[str, Values] = {}
    for column in reference.columns:
        levels = (rng.permutation(n_rows) + 0.5) / n_rows
        if column.is_text:  # we keep no text, and an empty one says nothing
            values[column.name] = Categories(np.full(n_rows, -1, np.int32), [])
            continue
        if column.cuts is not None:
            places = _places([*column.counts, column.n_missing], levels)
            values[column.name] = np.array([*column.cuts, np.nan])[places]
            continue
        codes, known = _places(column.counts, levels), labels[column.name]
        positions = np.select(
            [codes == OTHER, codes == MISSING], [len(known), -1], codes - FIRST_CATEGORY
        )
        # No category is the empty text, so it stands for the rare ones.
        values[column.name] = Categories(positions.astype(np.int32), [*known, ""])
    return values


def _places(counts: list[int], levels: Floats) -> Indices:
    return np.searchsorted(np.cumsum(counts) / sum(counts), levels)
