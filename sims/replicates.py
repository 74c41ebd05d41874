"""A record of each simulated fit, for those who want the draws and not only their summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bothways import inputs
from bothways.inputs import Matrix, Vector
from bothways.results.display import Tabular
from bothways.runner import Seed, Stream, chunk_sizes
from bothways.sims import sampling
from bothways.sims.models import prepare
from bothways.sims.simulation import Simulation, by_fit
from bothways.spec import Model, Problem

if TYPE_CHECKING:
    import pandas as pd

MAX_SETS = 10**6


@dataclass(frozen=True, repr=False, eq=False)
class Replicates(Tabular):
    """What ``replicate`` returns, with one row for each training set. It prints their means.

    Attributes:
        coef: Each fit's coefficients, intercept first.
        train_mse: Each fit's mean squared residual.
        prediction: Each fit's prediction at the test point.
        test_error: Each fit's own squared error there, averaged over fresh responses.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> list(bw.sims.replicate(problem, bw.Polynomial(1), at=5, sets=4, rng=0).to_frame())
        ['coef0', 'coef1', 'train_mse', 'prediction', 'test_error']
    """

    coef: Matrix
    train_mse: Vector
    prediction: Vector
    test_error: Vector

    def to_frame(self) -> "pd.DataFrame":
        """One row per training set."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def _columns(self) -> dict[str, Vector]:
        coef = {f"coef{place}": values for place, values in enumerate(self.coef.T)}
        return coef | {name: values for name, values in vars(self).items() if name != "coef"}

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        return [f"over {len(self.coef):,} sets", "mean", "sd"], [
            [name, f"{values.mean():.4g}", f"{values.std(ddof=1):.4g}" if values[1:].size else ""]
            for name, values in self._columns().items()
        ]


def replicate(
    problem: Problem,
    model: Model,
    at: Any,
    *,
    sets: int = 1000,
    test_responses: int = 1000,
    rng: Seed = None,
) -> Replicates:
    """Fit a model to each of many training sets, and keep what every fit did.

    Args:
        problem: The truth, the design and the noise.
        model: A built-in model that has coefficients.
        at: The one point at which each fit is tested.
        sets: The number of training sets.
        test_responses: The fresh responses behind each fit's test error.
        rng: A seed or a NumPy ``Generator``. A seed gives the same data for every model.

    Returns:
        ``Replicates``, with each set's ``coef``, ``train_mse``, ``prediction`` and ``test_error``.

    Example:
        >>> import bothways as bw
        >>> problem = bw.Problem(lambda x: 1 + x, bw.FixedDesign([1, 2, 3]), bw.Normal(sd=1))
        >>> bw.sims.replicate(problem, bw.Polynomial(1), at=5, sets=100, rng=0).coef.shape
        (100, 2)
    """
    simulation, generator = Simulation(problem, model), Stream.of(rng).generator()
    point = inputs.points("at", at, problem.design.p, problem.design.labels)[None]
    if point.shape[1] != 1:
        raise ValueError("at must be one point; sims.decompose takes several.")
    sets = inputs.whole("sets", sets, least=1, most=MAX_SETS)
    fresh = inputs.whole("test_responses", test_responses, least=1, most=MAX_SETS)
    parts = []
    for count in chunk_sizes(sets, min(simulation.batch_size(), MAX_SETS // fresh)):
        x, y = simulation.training_sets(generator, count)
        residuals = by_fit(y - simulation.predict(generator, x, y, x))
        prediction = simulation.predict(generator, x, y, point).ravel()
        noise = sampling.fresh_errors(problem, point, generator, (1, fresh, count))[0]
        parts.append(
            (
                by_fit(prepare(model, x).coefficients(y)).T,
                np.mean(residuals**2, axis=0),
                prediction,
                np.mean((problem.mean(point) + noise - prediction) ** 2, axis=0),
            )
        )
    return Replicates(*map(np.concatenate, zip(*parts, strict=True)))
