"""Expected squared error, split into its parts."""

from dataclasses import asdict, dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from bothways.results.display import DataFrame, TableText, Tabular, abridged, frame
from bothways.results.estimates import Estimate, interval

Term = TypeVar("Term", float, Estimate)

TERMS = ("bias2", "variance", "noise", "error")


@dataclass(frozen=True, repr=False, eq=False)
class Pointwise(Tabular):
    """The terms at each test point: arrays if they are exact, Estimates of arrays if simulated.

    Attributes:
        at: The points.
        bias: The mean prediction less the truth.
        bias2: Its square.
        variance: The variance of the prediction over training sets.
        noise: The variance of a fresh response.
        error: The expected loss on a fresh response.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> bw.theory.decompose(problem, bw.Polynomial(0), [0, 5]).pointwise.bias.round(6).tolist()
        [2.0, -3.0]
    """

    at: np.ndarray
    bias: Any
    bias2: Any
    variance: Any
    noise: Any
    error: Any

    def to_frame(self) -> DataFrame:
        """One row per point and term."""
        rows = []
        for index, point in enumerate(self.at):
            where = {f"x{column}": value for column, value in enumerate(np.ravel(point))}
            rows += [where | term_record(*term) for term in self._terms_at(index).items()]
        return frame(rows)

    def _terms_at(self, index: int) -> dict[str, Any]:
        return {name: getattr(self, name)[index] for name in ("bias", *TERMS)}

    def _table(self) -> TableText:
        def row(index: int) -> list[str]:
            values = [f"{value:.4g}" for value in np.ravel(self.at[index])]
            point = ", ".join(values if len(values) <= 4 else [*values[:3], "…"])
            terms = self._terms_at(index).values()
            return [point, *(f"{t}" if isinstance(t, Estimate) else f"{t:.6g}" for t in terms)]

        return ["at", "bias", *TERMS], abridged(len(self.at), row)


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition(Tabular, Generic[Term]):
    """error = bias2 + variance + noise, averaged over the test inputs.

    The terms are floats from ``theory`` and Estimates from ``sims``. Under zero-one loss they are
    those of the predicted class as 0 or 1, which are Kohavi and Wolpert's.

    Attributes:
        bias2: The squared distance of the mean prediction from the truth.
        variance: The variance of the prediction over training sets.
        noise: The variance of a fresh response, which no model can remove.
        error: The expected loss on a fresh response.
        pointwise: The terms at each point, or None for an average over a random design.
        loss: "squared" or "zero-one".
        bayes_error: Under zero-one loss, the least error that any classifier can have.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> bw.theory.decompose(problem, bw.Polynomial(2), at=5)
        term      exact
        --------  -------
        bias2     0
        variance  109
        noise     1
        error     110
    """

    bias2: Term
    variance: Term
    noise: Term
    error: Term
    pointwise: Pointwise | None = None
    by_block: np.ndarray | None = None
    """(blocks, 4): the terms from each independent block of draws, which a seed fixes."""
    loss: Literal["squared", "zero-one"] = "squared"
    bayes_error: Term | None = None

    def to_frame(self) -> DataFrame:
        """One row per term."""
        return frame([term_record(*term) for term in self._shown().items()])

    def _shown(self) -> dict[str, Any]:
        names = TERMS if self.bayes_error is None else (*TERMS, "bayes_error")
        return {name: getattr(self, name) for name in names}

    def _table(self) -> TableText:
        return term_table(self._shown())


def term_record(name: str, term: float | Estimate) -> dict[str, Any]:
    """A term as one row of a data frame."""
    return {"term": name, **(asdict(term) if isinstance(term, Estimate) else {"value": term})}


def term_table(terms: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Named terms, all exact or all estimated, as columns and rows to show."""
    if not isinstance(next(iter(terms.values())), Estimate):
        return ["term", "exact"], [[name, f"{term:.6g}"] for name, term in terms.items()]
    rows = [[name, str(term), interval(term)] for name, term in terms.items()]
    return ["term", "estimate ± se", "95% interval"], rows
