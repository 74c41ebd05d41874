"""A model's error against the size of its training set."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from bothways.analysis.held_out import Learner, prepared
from bothways.analysis.observations import Observations
from bothways.analysis.resampling import Resampler, Task, rounds_for, training_units
from bothways.analysis.rings import Layout
from bothways.results.learning_curves import LearningCurve
from bothways.runner import Seed, Stream
from bothways.spec import inputs
from bothways.spec.problems import Loss

RINGS_PER_ROUND = 9
MAX_SIZES = 100

_DOUBLINGS = 4
_SMALLEST = 10


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    groups: Any = None,
    train_size: int | float | Iterable[int | float] | None = None,
    rounds: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
) -> LearningCurve:
    """Measure a model's error at several training sizes, and what the last doubling gained.

    Args:
        model: A built-in model, or any object with ``fit`` and ``predict``.
        X: The features, in any form that the model takes. Rows match by position.
        y: Numbers, or labels for a classifier.
        loss: "squared", or "zero-one" for a classifier.
        groups: A label for each row. Rows with one label stay together, as copied rows do.
        train_size: The largest size, as a count or a share of the distinct rows or of the groups.
            The default and the most is 0.9. It is halved up to four times, as far as the model
            can be fitted. Or a list of sizes, to which half of the largest is added.
        rounds: Rounds of 90 fits at each size. The default is that of ``decompose_data``.
        rng: A seed or a ``Generator``, for the splits and for the model's own randomness.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``LearningCurve``, whose ``gain`` is the fall in error over the last doubling.

    Example:
        >>> import bothways as bw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> curve = bw.learning_curve(bw.Ridge(1), X, y, rounds=1, rng=0)
        >>> curve.train_size, curve.gain.low > 0
        ((24, 49, 99, 198, 397), True)
    """
    fitted = prepared(model, X, loss)
    data = Observations.of(X, y, groups, loss, model)
    resampler = Resampler.of(data, RINGS_PER_ROUND * rounds_for(rounds, model), Stream.of(rng))
    learner = Learner(fitted, data)

    def measured(sizes: list[int]) -> dict[int, Any]:
        tasks = [Task(learner, Layout.tenths(size, data.units)) for size in sizes]
        return dict(zip(sizes, resampler.run(tasks, jobs), strict=True))

    needed, optional = _sizes(train_size, data)
    outcomes = measured(needed)
    for size in optional:
        try:
            outcomes |= measured([size])
        except ValueError:
            # The model copes with more rows, and nobody asked for so few.
            break
    sizes = sorted(outcomes)
    return LearningCurve(
        train_size=tuple(outcomes[size].train_size for size in sizes),
        train_groups=tuple(sizes) if data.grouped else None,
        loss=loss,
        fits=10 * sum(resampler.batches) * len(sizes),
        copies=data.copies,
        blocks=data.blocks,
        _points={size: data.pairable(outcomes[size].terms) for size in sizes},
        _units=data.units,
    )


def _sizes(train_size: Any, data: Observations) -> tuple[list[int], list[int]]:
    """The sizes that must be measured, and the smaller ones that may be, largest first."""
    listed = isinstance(train_size, Iterable) and not isinstance(train_size, str)
    asked = list(islice(train_size, MAX_SIZES + 1)) if listed else [train_size]
    inputs.whole("The number of training sizes", len(asked), least=1, most=MAX_SIZES)
    sizes = {training_units(size, data, paired=False) for size in asked}
    largest = inputs.whole("The largest train_size", max(sizes), least=2)
    halves = [] if listed else [largest >> times for times in range(2, _DOUBLINGS + 1)]
    least = _SMALLEST * data.blocks / data.rows if data.blocks else _SMALLEST
    return sorted({*sizes, largest // 2}), [size for size in halves if size >= least]
