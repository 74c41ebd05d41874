"""Least squares on the best columns: a given number of them, or as many as repay a penalty.

Both minimise the *cost* RSS + price·size over the subsets of at most ``most`` columns. The minimum
is exact, and is found by branch and bound, for a whole stack of problems at once.

A problem is a *table*: a response and then the columns, all of length at most 1. A node of the
search has settled some columns, as taken or left out. Its table has the undecided ones, as a
triangular factor, with those that it took projected out. Its ``bound`` is the cost if all the
undecided ones were free to take. No subset below the node can beat that, so a node is dropped once
its bound reaches the best cost so far. Forward selection gives the first such cost.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bothways.inputs import Array, Flags, Indices, Matrix, Vector
from bothways.sims.models import FITS, WORK_CELLS
from bothways.sims.regression import NormalisedFits, resolution
from bothways.sims.solvers import inner, invert, mT, slices
from bothways.sims.tail_index import columns_index
from bothways.spec import BestSubset, HardThreshold, LeastSquares, RandomDesign

ALWAYS_SEARCHED = 15
"""With more columns than this, an orthogonal design is split into one problem for each."""

MARGIN = 1 - 1e-11
"""A subset has to beat the best so far by more than rounding."""

FRONTIER_CELLS = 2**18
"""The most values in the tables of the nodes that are expanded together."""

MAX_CELLS = 3 * 10**8
"""The work that one problem may take, which is a few seconds."""


class BestSubsetFits(NormalisedFits):
    """Searches on the triangular factor R of x = QR, since a fit needs only R and Qᵀy."""

    def __init__(self, model: Any, x: Array) -> None:
        super().__init__(model, x)
        self.q, self.r = np.linalg.qr(mT(self.centred / self.lengths))
        # A column this near the span of others adds nothing to them. Far from 0, the rounding of x
        # itself can part columns that are really dependent.
        rounding = resolution(LeastSquares(intercept=model.intercept), x)
        self.dependent = min(max(16 * rounding, 1e-9), 1e-6)
        self.most = model.k if isinstance(model, BestSubset) else x.shape[2]

    @staticmethod
    def tail_index(model: Any, design: RandomDesign, rows: int, at: Matrix | None) -> float:
        columns = model.k if isinstance(model, BestSubset) else design.p * (model.lam == 0)
        return columns_index(model, design, rows, columns)

    def solve(self, y: Array, y_lengths: Array) -> Array:
        scores = (y @ self.q).reshape(-1, self.q.shape[2])
        # The RSS is at most 1, so any greater price acts alike.
        with np.errstate(over="ignore"):
            prices = np.minimum(getattr(self.model, "lam", 0) / y_lengths.ravel(), 2) ** 2
        if self._orthogonal:
            # What a column takes off the RSS does not depend on the others that are in the fit.
            products = scores @ self.r[0]
            ranks = (-(products**2)).argsort(axis=1, kind="stable").argsort(axis=1)
            return np.where((products**2 > prices[:, None]) & (ranks < self.most), products, 0)
        slopes, stack = [], np.arange(len(scores)) // y.shape[1]
        for part in slices(len(scores), WORK_CELLS // (16 * self.r[0].size)):
            tables = np.concatenate([scores[part, :, None], self.r[stack[part]]], axis=2)
            slopes.append(_least_squares(tables, _Search(self, prices[part]).best_columns(tables)))
        return np.concatenate(slopes)

    @cached_property
    def _orthogonal(self) -> bool:
        if len(self.x) > 1 or self.x.shape[2] <= ALWAYS_SEARCHED:
            return False
        return bool(np.abs(np.triu(self.r[0].T @ self.r[0], 1)).max() <= 1e-10)


FITS[BestSubset] = FITS[HardThreshold] = BestSubsetFits


@dataclass
class _Nodes:
    """Some nodes with equally many undecided columns. ``problem`` says whose each one is."""

    tables: Array
    problem: Indices
    bound: Vector
    taken: Flags

    def __getitem__(self, which: Any) -> "_Nodes":
        return _Nodes(*(part[which] for part in vars(self).values()))

    def __add__(self, other: "_Nodes") -> "_Nodes":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Nodes(*map(np.concatenate, pairs))


class _Search:
    """One search of a stack of problems. ``cost`` and ``best`` hold each one's best subset so far.

    When a node is made, each subset with one more column is tried at once. So a node is worth
    expanding only if it can gain by two more.
    """

    def __init__(self, fits: BestSubsetFits, prices: Vector) -> None:
        self.model, self.most, self.dependent = fits.model, fits.most, fits.dependent
        self.prices, self.work = prices, np.zeros(len(prices))

    def best_columns(self, tables: Array) -> Flags:
        """For each table, the columns with the least cost."""
        count, _, p = tables[..., 1:].shape
        order, rss = _forward_selection(tables, self.dependent)
        costs = (rss + self.prices[:, None] * np.arange(rss.shape[1]))[:, : self.most + 1]
        self.cost = costs.min(axis=1)
        size = (costs * MARGIN <= self.cost[:, None] + 1e-28).argmax(axis=1)
        # The last column is settled first, and the strongest prune the most.
        order, self.best = order[:, ::-1], np.arange(p)[::-1] < size[:, None]
        if self.most > 1:
            # The response is factorised last, and then put back in front.
            places = np.c_[order + 1, np.zeros(count, int)][:, None]
            r = np.roll(np.linalg.qr(np.take_along_axis(tables, places, axis=2), "r"), 1, axis=2)
            self._descend(_Nodes(r, np.arange(count), np.zeros(count), np.zeros((count, p), bool)))
        return np.take_along_axis(self.best, order.argsort(axis=1), axis=1)

    def _descend(self, nodes: _Nodes) -> None:
        """Settle one column of every node at a time. Too many nodes are taken in two halves."""
        nodes = self._promising(nodes)
        while len(nodes.bound):
            if nodes.tables.size > FRONTIER_CELLS and len(nodes.bound) > 1:
                first, later = np.array_split(nodes.problem.argsort(kind="stable"), 2)
                self._descend(nodes[first])
                nodes = nodes[later]
                continue
            self._count_work(nodes)
            nodes = self._without_last(nodes) + self._with_last(nodes)

    def _promising(self, nodes: _Nodes) -> _Nodes:
        undecided, price = nodes.tables.shape[2] - 1, self.prices[nodes.problem]
        size = nodes.taken.sum(axis=1)
        # Where columns are free, some best subset has as many as it may.
        enough = (price > 0) | (size + undecided >= self.most)
        hopeful = nodes.bound + 2 * price < MARGIN * self.cost[nodes.problem] - 1e-28
        return nodes[hopeful & enough & (size + 2 <= self.most) & (undecided >= 2)]

    def _without_last(self, nodes: _Nodes) -> _Nodes:
        """Leaving the last column out adds the response's entries that only it could fit."""
        kept = nodes.tables.shape[2] - 2
        bound = nodes.bound + np.sum(nodes.tables[:, kept:, 0] ** 2, axis=1)
        tables = nodes.tables[:, :kept, :-1]
        return self._promising(_Nodes(tables, nodes.problem, bound, nodes.taken))

    def _with_last(self, nodes: _Nodes) -> _Nodes:
        """Taking the last column adds its price, and projects it out of the table."""
        last = nodes.tables[..., -1].copy()
        if not (free := inner(last, last) > self.dependent**2).all():
            nodes, last = nodes[free], last[free]
        column, taken = nodes.tables.shape[2] - 2, nodes.taken.copy()
        taken[:, column] = True
        tables = _rotations(last)[:, :column] @ nodes.tables[..., :-1]
        children = _Nodes(tables, nodes.problem, nodes.bound + self.prices[nodes.problem], taken)
        self._try_one_more(children)
        return self._promising(children)

    def _try_one_more(self, nodes: _Nodes) -> None:
        """Record any subset that beats a problem's best by adding one column to a node's."""
        savings = _savings(nodes.tables, self.dependent)[0]
        rss = np.sum(nodes.tables[..., 0] ** 2, axis=1)
        left = np.maximum(rss - savings.max(axis=1), 1e-16 * rss)
        cost = nodes.bound + left + self.prices[nodes.problem]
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
                f"{self.model!r} has too many subsets of {self.best.shape[1]:,} columns to search. "
                "Use fewer features or a smaller model, or the Lasso."
            )


def _forward_selection(tables: Array, dependent: float) -> tuple[Indices, Matrix]:
    """The order of forward selection, and the RSS before each step; infinite past the rank."""
    (count, rows, width), each = tables.shape, np.arange(len(tables))
    rest, steps = tables.copy(), min(rows, width - 1)
    turn, rss = np.full((count, width - 1), width), np.empty((count, steps + 1))
    rss[:, 0] = inner(rest[..., 0], rest[..., 0])
    # Of equal columns the first wins, whatever the rounding.
    tilt = 1 - 1e-13 * np.arange(width - 1)
    for step in range(steps):
        savings, squares = _savings(rest, dependent)
        column = np.where(turn < width, -2, savings * tilt).argmax(axis=1)
        free, turn[each, column] = savings[each, column] >= 0, step
        unit = rest[each, :, column + 1] * (free / np.sqrt(squares[each, column]))[:, None]
        rest -= unit[..., None] * (unit[:, None] @ rest)
        rss[:, step + 1] = np.where(free, inner(rest[..., 0], rest[..., 0]), np.inf)
    return turn.argsort(axis=1, kind="stable"), rss


def _savings(tables: Array, dependent: float) -> tuple[Matrix, Matrix]:
    """What each column alone takes off the RSS, or −1 if it is dependent; its squared length."""
    products = (tables[:, None, :, 0] @ tables)[:, 0, 1:]
    squares = np.maximum(np.einsum("sij,sij->sj", tables, tables)[:, 1:], dependent**2)
    return np.where(squares > dependent**2, products**2 / squares, -1), squares


def _rotations(v: Matrix) -> Array:
    """Orthonormal rows orthogonal to v, and a last row of zeros. They keep a factor triangular.

    This is the product of the Givens rotations that turn v into its first entry, written out.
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


def _least_squares(tables: Array, chosen: Flags) -> Matrix:
    """Each table's first column on its ``chosen`` others. An added row pins each spare place."""
    width = int(chosen.sum(axis=1).max())
    places = (~chosen).argsort(axis=1, kind="stable")[:, :width]
    used = np.take_along_axis(chosen, places, axis=1)[..., None]
    columns = mT(tables)[np.c_[: len(tables)], places + 1] * used
    inverse = invert(np.concatenate([columns, np.eye(width) * ~used], axis=2))
    found = inverse.left @ (inverse.right[..., : tables.shape[1]] @ tables[..., :1])
    np.put_along_axis(slopes := np.zeros(chosen.shape), places, (found * used)[..., 0], axis=1)
    return slopes
