"""The bias-variance decomposition of any model on real data, where the truth is unknown.

Two fits a and b on disjoint training sets are independent. For a held-out y, (a − b)²/2 is then
unbiased for the variance, and (y − a)(y − b) for bias² + noise.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from bothways.analysis.held_out import Learner, prepared
from bothways.analysis.observations import Observations
from bothways.analysis.resampling import Resampler, Task, rounds_for, training_units
from bothways.analysis.rings import Layout
from bothways.results.comparisons import Comparison
from bothways.results.data_decompositions import DataDecomposition
from bothways.runner import Seed, Stream
from bothways.spec import inputs
from bothways.spec.problems import Loss

MIN_HALVINGS = 10
MAX_HALVINGS = 1000
MAX_MODELS = 1000


def decompose_data(
    estimator: Any,
    X: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    groups: Any = None,
    train_size: int | float | None = None,
    rounds: int | None = None,
    halvings: int = MIN_HALVINGS,
    rng: Seed = None,
    jobs: int | None = None,
) -> DataDecomposition:
    """Split a model's expected loss on new rows into variance and bias² + noise.

    Args:
        estimator: A built-in model, or any object with ``fit`` and ``predict``.
        X: The features, in any form that the model takes. Rows match by position.
        y: Numbers, or labels for a classifier.
        loss: "squared", or "zero-one" for a classifier, which gives Kohavi and Wolpert's terms.
        groups: A label for each row. Rows with one label stay together, as copied rows do.
        train_size: A count or a share of the distinct rows, or of the groups if there are any.
            The default and the most is 0.4.
        rounds: Rounds of 105 fits. More narrow the intervals, down to what the data allow. The
            default is 20 for a built-in linear model, 1 for a forest or boosting, and else 4.
        halvings: Lengthens a round, which has 5 × (1 + 2 × ``halvings``) fits.
        rng: A seed or a ``Generator``, for the splits and for the model's own randomness.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``DataDecomposition``, whose intervals allow for having drawn these rows.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(0, 1, 200)
        >>> y = x + np.random.default_rng(0).normal(size=200)
        >>> result = bw.decompose_data(bw.Polynomial(1), x, y, rounds=2, rng=0)
        >>> result.train_size, result.bias2_plus_noise.low < 1 < result.bias2_plus_noise.high
        (80, True)
    """
    model = prepared(estimator, X, loss)
    data = Observations.of(X, y, groups, loss, estimator)
    task = Task(Learner(model, data), Layout.pairs(training_units(train_size, data, paired=True)))
    return decomposed([task], rounds_for(rounds, estimator), halvings, rng, jobs)[0]


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    loss: Loss = "squared",
    *,
    groups: Any = None,
    train_size: int | float | None = None,
    rounds: int | None = None,
    rng: Seed = None,
    jobs: int | None = None,
) -> Comparison:
    """Decompose several models on common splits, to learn which is better and why.

    Args:
        models: Two or more models by name, each as in ``decompose_data``.
        X: The features. Rows match by position.
        y: Numbers, or labels for classifiers.
        loss: "squared", or "zero-one" for classifiers.
        groups: A label for each row. Rows with one label stay together, as copied rows do.
        train_size: A count or a share of the distinct rows, or of the groups if there are any.
            The default and the most is 0.4.
        rounds: Rounds of 105 fits of each model. The default is that of the costliest.
        rng: A seed or a ``Generator``, for the splits and for the models' own randomness.
        jobs: The number of worker processes, or −1 for every core.

    Returns:
        A ``Comparison``, whose ``difference(first, second)`` is paired.

    Example:
        >>> import bothways as bw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> models = {"ridge": bw.Ridge(0.1), "nearest": bw.NearestNeighbors(1)}
        >>> result = bw.compare(models, X, y, rounds=1, rng=0)
        >>> gap = result.difference("nearest", "ridge")
        >>> gap.better, gap.variance.low > 0
        ('ridge', True)
    """
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise TypeError("models must name each model, like {'ridge': Ridge(), 'tree': tree}.")
    inputs.whole("The number of models", len(models), least=2, most=MAX_MODELS)
    return compared(
        models, dict.fromkeys(models, X), y, loss, groups, train_size, rounds, rng, jobs
    )


def compared(
    models: Mapping[str, Any],
    tables: Mapping[str, Any],
    y: Any,
    loss: Loss,
    groups: Any,
    train_size: int | float | None,
    rounds: int | None,
    rng: Seed,
    jobs: int | None = None,
) -> Comparison:
    """``compare``, where each model has the same rows in a form of its own."""
    fitted = {name: prepared(model, tables[name], loss) for name, model in models.items()}
    first = next(iter(models))
    data = Observations.of(tables[first], y, groups, loss, models[first])
    layout = Layout.pairs(training_units(train_size, data, paired=True))
    tasks = [
        Task(Learner(fitted[name], data.with_features(tables[name], model)), layout, name)
        for name, model in models.items()
    ]
    results = decomposed(tasks, rounds_for(rounds, *models.values()), MIN_HALVINGS, rng, jobs)
    return Comparison(dict(zip(models, results, strict=True)))


def decomposed(
    tasks: Sequence[Task], rounds: int, halvings: int, rng: Seed, jobs: int | None
) -> list[DataDecomposition]:
    """Each task on the same splits of the same rows."""
    data = tasks[0].learner.data
    halvings = inputs.whole("halvings", halvings, least=MIN_HALVINGS, most=MAX_HALVINGS)
    rings = rounds * (1 + 2 * halvings)
    outcomes = Resampler.of(data, rings, Stream.of(rng)).run(tasks, jobs)
    results = []
    for task, (terms, train_size) in zip(tasks, outcomes, strict=True):
        terms["bias2_plus_noise"] = terms["error"] - terms["variance"]
        pairable = data.pairable(terms)
        results.append(
            DataDecomposition(
                **{name: pairable.estimate(name) for name in terms},
                loss=data.loss,
                train_size=train_size,
                train_groups=task.layout.train if data.grouped else None,
                copies=data.copies,
                blocks=data.blocks,
                fits=task.layout.parts * rings,
                _pairable=pairable,
            )
        )
    return results
