"""The best subset of columns by branch and bound, for a stack of problems at once.

A table holds a response and then the columns, all of length at most 1. A node of the search has
settled some columns. Its table has the undecided ones, as a triangular factor, with those that it
took projected out. Its ``floor`` is the cost if all the undecided ones were free to take, which no
subset below the node can beat.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.inputs import Array, Flags, Indices, Matrix, Vector

MARGIN = 1 - 1e-11
"""A subset has to beat the best so far by more than rounding."""

FRONTIER_CELLS = 2**18
MAX_CELLS = 3 * 10**8
"""The work that one problem may take, which is a few seconds."""


@dataclass
class _Nodes:
    tables: Array
    problem: Indices
    floor: Vector
    taken: Flags

    def __getitem__(self, which: Any) -> "_Nodes":
        return _Nodes(*(part[which] for part in vars(self).values()))

    def __add__(self, other: "_Nodes") -> "_Nodes":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Nodes(*map(np.concatenate, pairs))


def best_columns(tables: Array, prices: Vector, most: int, dependent: float, name: str) -> Flags:
    """For each table, the at most ``most`` columns with the least RSS + price·count.

    A column within ``dependent`` of the span of those already taken adds nothing to them.
    """
    count, _, p = tables[..., 1:].shape
    order, rss = _forward(tables, dependent)
    costs = (rss + prices[:, None] * np.arange(rss.shape[1]))[:, : most + 1]
    size = (costs * MARGIN <= costs.min(axis=1, keepdims=True) + 1e-28).argmax(axis=1)
    # The last column is settled first, and the strongest prune the most.
    order = order[:, ::-1]
    best = np.arange(p)[::-1] < size[:, None]
    search = _Search(prices, most, dependent, name, costs.min(axis=1), best)
    if most > 1:
        ordered = np.take_along_axis(
            tables, np.c_[order + 1, np.zeros(count, int)][:, None], axis=2
        )
        factors = np.roll(np.linalg.qr(ordered, mode="r"), 1, axis=2)
        search.descend(
            _Nodes(factors, np.arange(count), np.zeros(count), np.zeros((count, p), bool))
        )
    return np.take_along_axis(search.best, order.argsort(axis=1), axis=1)


def _forward(tables: Array, dependent: float) -> tuple[Indices, Matrix]:
    """The order of forward selection, and the RSS before each step; infinite past the rank."""
    (count, rows, width), each = tables.shape, np.arange(len(tables))
    rest, steps = tables.copy(), min(rows, width - 1)
    turn, rss = np.full((count, width - 1), width), np.empty((count, steps + 1))
    rss[:, 0] = np.vecdot(rest[..., 0], rest[..., 0])
    # Of equal columns the first wins, whatever the rounding.
    tilt = 1 - 1e-13 * np.arange(width - 1)
    for step in range(steps):
        savings, squares = _savings(rest, dependent)
        column = np.where(turn < width, -2, savings * tilt).argmax(axis=1)
        free, turn[each, column] = savings[each, column] >= 0, step
        unit = rest[each, :, column + 1] * (free / np.sqrt(squares[each, column]))[:, None]
        rest -= unit[..., None] * (unit[:, None] @ rest)
        rss[:, step + 1] = np.where(free, np.vecdot(rest[..., 0], rest[..., 0]), np.inf)
    return turn.argsort(axis=1, kind="stable"), rss


def _savings(tables: Array, dependent: float) -> tuple[Matrix, Matrix]:
    """What each column alone takes off the RSS, or −1 if it is dependent; its squared length."""
    products = (tables[:, None, :, 0] @ tables)[:, 0, 1:]
    squares = np.maximum(np.einsum("sij,sij->sj", tables, tables)[:, 1:], dependent**2)
    return np.where(squares > dependent**2, products**2 / squares, -1), squares


@dataclass
class _Search:
    """When a node is made, each subset with one more column is tried. So it needs two more."""

    prices: Vector
    most: int
    dependent: float
    name: str
    cost: Vector
    best: Flags

    def __post_init__(self) -> None:
        self.work = np.zeros(len(self.cost))

    def descend(self, nodes: _Nodes) -> None:
        nodes = nodes[self._promising(nodes)]
        while len(nodes.floor):
            if nodes.tables.size > FRONTIER_CELLS and len(nodes.floor) > 1:
                first, later = np.array_split(nodes.problem.argsort(kind="stable"), 2)
                self.descend(nodes[first])
                nodes = nodes[later]
                continue
            self._count_work(nodes)
            nodes = self._without_last(nodes) + self._with_last(nodes)

    def _promising(self, nodes: _Nodes) -> Flags:
        undecided, price = nodes.tables.shape[2] - 1, self.prices[nodes.problem]
        size = nodes.taken.sum(axis=1)
        # Where columns are free, some best subset has as many as it may.
        enough = (price > 0) | (size + undecided >= self.most)
        hopeful = nodes.floor + 2 * price < MARGIN * self.cost[nodes.problem] - 1e-28
        return hopeful & enough & (size + 2 <= self.most) & (undecided >= 2)

    def _without_last(self, nodes: _Nodes) -> _Nodes:
        kept = nodes.tables.shape[2] - 2
        floor = nodes.floor + np.sum(nodes.tables[:, kept:, 0] ** 2, axis=1)
        children = _Nodes(nodes.tables[:, :kept, :-1], nodes.problem, floor, nodes.taken)
        return children[self._promising(children)]

    def _with_last(self, nodes: _Nodes) -> _Nodes:
        last = nodes.tables[..., -1].copy()
        if not (free := np.vecdot(last, last) > self.dependent**2).all():
            nodes, last = nodes[free], last[free]
        column, taken = nodes.tables.shape[2] - 2, nodes.taken.copy()
        taken[:, column] = True
        tables = _rotations(last)[:, :column] @ nodes.tables[..., :-1]
        children = _Nodes(tables, nodes.problem, nodes.floor + self.prices[nodes.problem], taken)
        self._try_one_more(children)
        return children[self._promising(children)]

    def _try_one_more(self, nodes: _Nodes) -> None:
        savings = _savings(nodes.tables, self.dependent)[0]
        rss = np.sum(nodes.tables[..., 0] ** 2, axis=1)
        left = np.maximum(rss - savings.max(axis=1), 1e-16 * rss)
        cost = nodes.floor + left + self.prices[nodes.problem]
        better = np.flatnonzero(cost < MARGIN * self.cost[nodes.problem] - 1e-28)
        if len(better):
            better = better[cost[better].argsort(kind="stable")]
            problems, firsts = np.unique(nodes.problem[better], return_index=True)
            winners = better[firsts]
            self.cost[problems], self.best[problems] = cost[winners], nodes.taken[winners]
            self.best[problems, savings[winners].argmax(axis=1)] = True

    def _count_work(self, nodes: _Nodes) -> None:
        np.add.at(self.work, nodes.problem, nodes.tables[0].size + 64)
        if self.work.max() > MAX_CELLS:
            raise ValueError(
                f"{self.name} has too many subsets of {self.best.shape[1]:,} columns to search. "
                "Use fewer features or a smaller model, or the Lasso."
            )


def _rotations(v: Matrix) -> Array:
    """Orthonormal rows orthogonal to v, and a last row of zeros. They keep a factor triangular.

    This is the product of the plane rotations that turn v into its first entry, written out.
    """
    rows = v.shape[1]
    v[:, -1] = np.where(np.abs(v[:, -1]) < 1e-100, 1e-100, v[:, -1])
    norms = np.sqrt((v * v)[:, ::-1].cumsum(axis=1)[:, ::-1])
    scale, diagonal = np.zeros((2, *v.shape))
    scale[:, :-1] = -v[:, :-1] / (norms[:, :-1] * norms[:, 1:])
    diagonal[:, :-1] = norms[:, 1:] / norms[:, :-1]
    product = np.einsum("si,sj->sij", scale, v)
    product *= 1 - np.tri(rows)
    np.einsum("sii->si", product)[:] = diagonal
    return product
