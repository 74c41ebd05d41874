"""The test error of an average of fits to random subsets, against the number that are averaged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways import inputs, sims, theory
from bothways.inputs import Indices, Vector
from bothways.results.display import NumberTable
from bothways.results.sections import Panel, Series
from bothways.runner import Seed, Stream
from bothways.sims.ensembles import errors

MAX_MEMBERS = 1000
"""The curve then takes half a million fits."""


@dataclass(frozen=True, repr=False, eq=False)
class EnsembleCurve(NumberTable):
    """What ``ensemble_curve`` returns, with an entry for each size of ensemble.

    Attributes:
        members: The sizes m, which are 2, 3, …
        member_mse: The mean test error of that ensemble's members.
        ensemble_mse: The test error of their averaged prediction.
        a: A, the test error of an average of infinitely many members, estimated from all the fits.
        b: B, the variance of one member's prediction, likewise.

    Example:
        >>> import bothways as bw
        >>> fits = bw.sims.Subsampling(bw.Polynomial(0), range(9), range(9), at=[0], size=3)
        >>> curve = bw.ensemble_curve(fits, [4], rng=0)
        >>> bool((curve.ensemble_mse <= curve.member_mse).all()), abs(curve.b - 5 / 3) < 0.1
        (True, True)
    """

    members: Indices
    member_mse: Vector
    ensemble_mse: Vector
    a: float
    b: float

    def panel(self) -> Panel:
        """Both errors against m, each with its expected value."""
        m = self.members
        law = [theory.expected_ensemble_error(self.a, self.b, size) for size in m]
        series = [
            Series(role="single-run", x=m, y=self.member_mse, label="Mean of the members", group=1),
            Series(role="single-run", x=m, y=self.ensemble_mse, label="Ensemble", group=5),
            Series(role="exact", x=m, y=[self.a + self.b] * len(m), label="A + B", group=1),
            Series(role="exact", x=m, y=law, label="A + B/m"),
        ]
        return Panel(x_label="Number of members m", y_label="Test MSE", series=series)

    def _columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("members", "member_mse", "ensemble_mse")}


def ensemble_curve(
    fits: sims.Subsampling, y: Any, members: int = 100, *, rng: Seed = None
) -> EnsembleCurve:
    """For each m from 2 up, test m fresh fits to random subsets, and their averaged prediction.

    The members' expected error is A + B, and the ensemble's is A + B/m. Both are for these
    training and test rows: only the subsets are random.

    Args:
        fits: A ``sims.Subsampling``, which has the model, the training rows and the test points.
        y: The response at each of its test points.
        members: The largest ensemble, up to 1,000.
        rng: A seed or a ``Generator``. Each m has its own stream, whatever the largest is.

    Returns:
        An ``EnsembleCurve``, with ``member_mse`` and ``ensemble_mse`` at each size.

    Example:
        >>> import bothways as bw
        >>> fits = bw.sims.Subsampling(bw.Polynomial(1), range(9), range(9), at=[2, 20], size=5)
        >>> bw.ensemble_curve(fits, [3, 21], members=4, rng=0).ensemble_mse.round(6).tolist()
        [1.0, 1.0, 1.0]
    """
    if not isinstance(fits, sims.Subsampling):
        raise TypeError(f"fits must be a sims.Subsampling(model, x, y, at, size), not {fits!r}.")
    y, stream = inputs.response("y at the test points", y, len(fits.at)), Stream.of(rng)
    sizes = np.arange(2, inputs.whole("members", members, least=2, most=MAX_MEMBERS) + 1)
    found = [errors(fits.predictions(stream.child(m).generator(), m), y) for m in sizes.tolist()]
    member, together = np.transpose(found)
    # m times the gap is the sum of squares about the average, on m − 1 degrees of freedom.
    b = max(float(sizes @ (member - together) / (sizes - 1).sum()), 0.0)
    a = max(float(np.average(member, weights=sizes)) - b, 0.0)
    return EnsembleCurve(sizes, member, together, a, b)
