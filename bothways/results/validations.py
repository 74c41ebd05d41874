"""Cross-validated errors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways.results.data_decompositions import split_note
from bothways.results.differences import LABELS, Difference, place_of
from bothways.results.display import Tabular, frame, rounded
from bothways.results.estimates import Estimate
from bothways.results.sections import Panel, Series
from bothways.spec import UndeterminedFit
from bothways.spec.inputs import Indices, Vector
from bothways.spec.problems import Loss

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Tabular):
    """What ``cross_validate`` returns.

    Attributes:
        model: The model, as it was given.
        mse: The mean loss over all folds; also called ``error``. Under zero-one loss it is the
            misclassification rate.
        se: The spread of the folds over the root of their number in one pass through the data.
            Folds share training rows, so it is a guide and not a confidence statement.
        fold_mse: Each fold's own mean loss.
        tests: Each fold's test rows, except with "loo".
        copies: How many rows repeat another, and stayed with it.
        loss: "squared" or "zero-one".
        blocks: For a time series, the blocks of time that the splits kept whole; otherwise 0.

    Example:
        >>> import bothways as bw
        >>> result = bw.cross_validate(bw.Polynomial(0), [1, 2, 3], [0, 3, 6], "loo")
        >>> result.fold_mse.round(2).tolist(), round(result.mse, 2)
        ([20.25, 0.0, 20.25], 13.5)
    """

    model: Any
    mse: float
    se: float
    fold_mse: Vector
    tests: tuple[Indices, ...] | None = None
    copies: int = 0
    loss: Loss = "squared"
    blocks: int = 0

    @property
    def error(self) -> float:
        return self.mse

    def to_frame(self) -> "pd.DataFrame":
        """One row per fold."""
        return frame([{"fold": n, _column(self): mse} for n, mse in enumerate(self.fold_mse, 1)])

    def panel(self) -> Panel:
        """Each fold's error, and their pooled mean."""
        folds = np.arange(1, len(self.fold_mse) + 1)
        return Panel(
            title=_name(self.model),
            x_label="Fold",
            y_label=LABELS[self.loss].capitalize(),
            series=[
                Series(role="data", label="Each fold", x=folds, y=self.fold_mse),
                Series(role="fit", label="Pooled", x=folds[[0, -1]], y=[self.mse] * 2),
            ],
        )

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        return ["model", "folds", _column(self), "se"], [_row(self), *split_note(self)]


class CrossValidations(Tabular, list[CrossValidation | UndeterminedFit]):
    """What ``cross_validate_all`` returns: a list with a ``CrossValidation`` for each model.

    A model that some training fold does not determine has an ``UndeterminedFit`` in its place.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> results = bw.cross_validate_all([bw.Polynomial(1), bw.Polynomial(2)], x, y, rng=0)
        >>> len(results), results.difference(0, 1).better
        (2, 'Polynomial(2)')
    """

    def __init__(
        self,
        outcomes: Iterable[CrossValidation | UndeterminedFit],
        models: Sequence[Any],
        paired: Callable[[CrossValidation, CrossValidation], Estimate],
    ) -> None:
        super().__init__(outcomes)
        # By outcome and not by place, since a list can be sorted.
        self._models, self._paired = dict(zip(self, models, strict=True)), paired

    def difference(self, first: Any, second: Any) -> Difference:
        """One model's error less another's. Each is a place in the list, or the model itself.

        The interval allows for the folds' sharing their training rows. That takes 90 more fits
        of each model, on 45% of the rows.
        """
        one, other = map(self._result, (first, second))
        return Difference(_name(one.model), _name(other.model), self._paired(one, other))

    def to_frame(self) -> "pd.DataFrame":
        """One row per model, with the reason in ``failure`` where it has no error."""
        return frame(
            [
                {
                    "model": _name(self._models[each]),
                    self._column: getattr(each, "mse", np.nan),
                    "se": getattr(each, "se", np.nan),
                    "failure": str(each) if isinstance(each, UndeterminedFit) else "",
                }
                for each in self
            ]
        )

    def _result(self, which: Any) -> CrossValidation:
        if not isinstance(which, Integral):
            which = place_of(which, [self._models[each] for each in self], "model")
        if isinstance(outcome := self[which], UndeterminedFit):
            raise outcome
        return outcome

    @property
    def _column(self) -> str:
        return next((_column(each) for each in self if isinstance(each, CrossValidation)), "mse")

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        rows = [
            [_name(self._models[each]), "", "undetermined", ""]
            if isinstance(each, UndeterminedFit)
            else _row(each)
            for each in self
        ]
        note = max(map(split_note, self), default=[])
        return ["model", "folds", self._column, "se"], [*rows, *note]


def _name(model: Any) -> str:
    return " ".join(repr(model).split())


def _column(result: CrossValidation) -> str:
    return "mse" if result.loss == "squared" else "error"


def _row(result: CrossValidation) -> list[str]:
    errors = [rounded(value, result.se) for value in (result.mse, result.se)]
    return [_name(result.model), f"{len(result.fold_mse):,}", *errors]
