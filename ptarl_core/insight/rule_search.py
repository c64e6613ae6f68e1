"""Rules from a splitter: a small tree's leaves, or the one rule that best picks out some rows."""

from dataclasses import dataclass

import numpy as np

from ptarl_core.insight.splitter import Found, Mask, Splitter, meets
from ptarl_core.networks.segments import Split
from ptarl_core.tables.table import Floats, Indices

_MAX_LEAVES = 8
_MAX_DEPTH = 4
_SMALLEST_SHARE = 0.03
_FEWEST_ROWS = 10
_LEAST_GAIN = 0.03  # of the targets' variance, for each leaf
_N_TREES = 3
_N_REASONS, _REASONS_WEIGHT = 8, 0.75
_CLEAR_GROUPS = 0.18  # the most of the variance that their leaves may leave unexplained
_WEAK_SPLIT = 0.1  # of a node's variance
_PAIR_CELLS = 30_000_000
_LENGTH_COST = 0.02  # of F1, for each condition
_BEAM = 3


@dataclass
class _Node:
    rule: list[Split]
    rows: Indices
    gain: float = 0.0
    children: tuple["_Node", ...] = ()


def tree_rules(splitter: Splitter, targets: Floats, n_leaves: int | None) -> list[list[Split]]:
    """Rules that part the rows by their targets, (n_rows, n_targets). Any row meets just one.

    With `n_leaves`, that many if the rows can be parted so finely. Else as many as pay.
    """
    rows = np.arange(len(targets))
    fewest = max(round(_SMALLEST_SHARE * len(rows)), min(_FEWEST_ROWS, len(rows) // 5), 1)
    if n_leaves:
        leaves = _best_first(
            splitter, targets, n_leaves, max(1, min(fewest, len(rows) // (4 * n_leaves)))
        )
    else:
        leaves = _Grower(splitter, targets, fewest, with_reasons=True).leaves()
        left = sum(_sum_of_squares(targets[leaf.rows]) for leaf in leaves)
        # Where the rows fall into no clear groups, the plain tree varies less with the seed.
        if left > _CLEAR_GROUPS * _sum_of_squares(targets):
            leaves = _Grower(splitter, targets, fewest, with_reasons=False).leaves()
    return [leaf.rule for leaf in leaves]


def best_rule(splitter: Splitter, inside: Mask) -> list[Split]:
    """The short rule whose precision and coverage of the rows `inside` balance best.

    A beam search, as the purest first cut often leaves out rows that no later one can win back.
    """
    targets, fewest = inside[:, None].astype(np.float64), max(1, int(inside.sum()) // 10)

    def score(node: _Node, beta: float = 1) -> float:
        f = (1 + beta**2) * inside[node.rows].sum() / (len(node.rows) + beta**2 * inside.sum())
        return float(f - _LENGTH_COST * len(node.rule))

    beam, seen = [_Node([], np.arange(len(inside)))], list[_Node]()
    for n_left in reversed(range(_MAX_DEPTH)):
        children = {
            child.rows.tobytes(): child
            for node in beam
            for is_broad in (False, True)
            for found in splitter.ranked(
                node.rows, targets[node.rows], fewest, _BEAM, is_broad=is_broad
            )
            for child in _children(splitter, node, found)
        }.values()
        seen += children
        beam = sorted(children, key=lambda node: -score(node, 2**n_left))[:_BEAM]
    return max(seen, key=score).rule if seen else []


class _Grower:
    """Grows a tree on the outcomes, and prunes it.

    `with_reasons`, the columns that tell most about the outcomes are targets too. A split is then
    the better for parting rows that differ in several of them at once, so that two kinds of row
    with one outcome do not share a leaf.
    """

    def __init__(
        self, splitter: Splitter, outcomes: Floats, fewest: int, *, with_reasons: bool
    ) -> None:
        self._splitter, self._outcomes, self._fewest = splitter, outcomes, fewest
        self._root = _Node([], np.arange(len(outcomes)))
        self._price = _LEAST_GAIN * _sum_of_squares(outcomes)
        self._n_trees = _N_TREES if with_reasons else 1
        telling = splitter.ranked(self._root.rows, outcomes, fewest, _N_REASONS * with_reasons)
        telling = [found for found in telling if found.gain > self._price]
        weights = np.sqrt([found.gain for found in telling])
        variances = _REASONS_WEIGHT * outcomes.var(axis=0).sum() * weights / (weights.sum() or 1)
        encoded, reasons = splitter.encoded, []
        for (split, _), variance in zip(telling, variances, strict=True):
            column = (
                meets([split], encoded) if split.cut is None else encoded.numbers[:, split.feature]
            )
            reasons.append(column / column.std() * variance**0.5)
        self._targets = np.column_stack([outcomes, *reasons])
        self._owners = np.array([-1] * outcomes.shape[1] + [x.split.feature for x in telling])

    def leaves(self) -> list[_Node]:
        """Of trees that differ in their first split, the first that is about as good as any."""
        firsts = self._splits(self._root, self._n_trees)
        trees = [self._grown(self._root, found) for found in firsts] or [self._root]
        price = self._price
        while True:
            pruned = [_pruned(tree, price) for tree in trees]
            best = max(worth for worth, _ in pruned)
            leaves = next(leaves for worth, leaves in pruned if worth >= best - price / 2)
            if len(leaves) <= _MAX_LEAVES:
                return leaves
            price *= 1.1

    def _splits(self, node: _Node, most: int) -> list[Found]:
        if len(node.rule) == _MAX_DEPTH or _sum_of_squares(self._targets[node.rows]) <= self._price:
            return []
        splitter, rows, outcomes = self._splitter, node.rows, self._outcomes[node.rows]
        found = splitter.ranked(rows, self._targets[rows], self._fewest, most, self._owners)
        if (
            found
            and found[0].gain < _WEAK_SPLIT * _sum_of_squares(outcomes)
            and len(node.rule) < _MAX_DEPTH - 1
        ):
            pair = _first_of_a_pair(splitter, rows, outcomes, self._fewest)
            if pair and pair.gain > max(3 * found[0].gain, 2 * self._price):
                return [pair._replace(gain=0.0)]  # which shows in the splits below it
        return found

    def _grown(self, node: _Node, found: Found) -> _Node:
        children = (
            next((self._grown(child, split) for split in self._splits(child, 1)), child)
            for child in _children(self._splitter, node, found)
        )
        return _Node(node.rule, node.rows, found.gain, tuple(children))


def _first_of_a_pair(
    splitter: Splitter, rows: Indices, targets: Floats, fewest: int
) -> Found | None:
    """Of two splits that tell nothing alone and much together, as on a chequerboard."""
    if len(rows) * splitter.n_features**2 > _PAIR_CELLS:
        return None
    centred = targets - targets.mean(axis=0)

    def partner(side: Mask) -> Found | None:
        signs = (side - side.mean()) / (side.std() or 1)
        return splitter.best(rows, centred * signs[:, None], fewest)

    pairs = filter(None, map(partner, splitter.halves(rows).T))
    found = max(pairs, key=lambda item: item.gain, default=None)
    for _ in range(3):  # each in turn sharpens the other's cut
        found = found and partner(meets([found.split], splitter.encoded[rows]))
    return found


def _pruned(node: _Node, price: float) -> tuple[float, list[_Node]]:
    """The subtree with the most gain after the price of its splits: that gain, and its leaves."""
    below = [_pruned(child, price) for child in node.children]
    worth = node.gain - price + sum(gain for gain, _ in below)
    return (
        (worth, [x for _, leaves in below for x in leaves]) if below and worth > 0 else (0, [node])
    )


def _best_first(splitter: Splitter, targets: Floats, n_leaves: int, fewest: int) -> list[_Node]:
    def with_split(node: _Node) -> tuple[_Node, Found | None]:
        return node, splitter.best(node.rows, targets[node.rows], fewest)

    leaves = [with_split(_Node([], np.arange(len(targets))))]
    while len(leaves) < n_leaves:
        place = int(np.argmax([found.gain if found else 0 for _, found in leaves]))
        node, found = leaves[place]
        if not found:
            break
        leaves[place : place + 1] = map(with_split, _children(splitter, node, found))
    return [node for node, _ in leaves]


def _children(splitter: Splitter, node: _Node, found: Found) -> list[_Node]:
    passed = meets([found.split], splitter.encoded)[node.rows]
    return [
        _Node([*node.rule, found.split.opposite()], node.rows[~passed]),
        _Node([*node.rule, found.split], node.rows[passed]),
    ]


def _sum_of_squares(targets: Floats) -> float:
    return float(targets.var(axis=0).sum() * len(targets))
