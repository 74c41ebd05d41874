"""The bias-variance decomposition of any model on real data, where the truth is unknown.

Two fits a and b on disjoint training sets are independent. For a held-out y, (a − b)²/2 is then
unbiased for the variance, and (y − a)(y − b) for bias² + noise.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from bothways import inputs
from bothways.analysis import resampling
from bothways.analysis.observations import Learner, Observations
from bothways.analysis.resampling import FoldScheme, ResampledTerms, ResamplingTask
from bothways.analysis.units import split_note
from bothways.results.decompositions import term_record, term_table
from bothways.results.display import DataFrame, TableText, Tabular, frame
from bothways.results.estimates import Estimate, interval
from bothways.results.panels import LABELS, bars
from bothways.results.sections import Panel, Series
from bothways.runner import Seed, Stream
from bothways.spec.problems import Loss

MIN_HALVINGS = 10
MAX_HALVINGS = 1000
MAX_MODELS = 1000

_TERMS = ("bias2", "bias2_plus_noise", "variance", "error", "member_error", "diversity")


class _Terms(Tabular):
    """A result with some of the terms as its attributes. A term that it lacks is None."""

    @property
    def terms(self) -> dict[str, Estimate]:
        """The terms that were measured, by name."""
        return {name: term for name in _TERMS if (term := getattr(self, name, None)) is not None}

    def _records(self, before: dict[str, Any], **after: Any) -> list[dict[str, Any]]:
        return [before | term_record(name, term) | after for name, term in self.terms.items()]

    def _panel(self, x_label: str, y_label: str, *behind: Series) -> Panel:
        ticks = [LABELS.get(name, name) for name in self.terms]
        series = [*behind, bars(range(len(ticks)), list(self.terms.values()))]
        return Panel(x_label=x_label, y_label=y_label, x_ticks=ticks, series=series)


@dataclass(frozen=True, repr=False)
class Difference(_Terms):
    """The terms of ``first`` less those of ``second``, so a negative error favours ``first``.

    Both saw the same rows, so a difference is far better known than either term by itself.
    A term that was not measured is None.

    Attributes:
        first: The name of one model or setting.
        second: The name of the other.
        error: The difference in expected loss on new rows.
        variance: The part of it that is a difference in variance.
        bias2_plus_noise: The rest, on data. The noise is common, so it is a difference in bias².
        bias2: The rest, with a known truth.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> models = {"line": bw.Polynomial(1), "parabola": bw.Polynomial(2)}
        >>> gap = bw.compare(models, x, y, rounds=1, rng=0).difference("line", "parabola")
        >>> gap.better, gap.bias2_plus_noise.low > 0
        ('parabola', True)
    """

    first: str
    second: str
    error: Estimate
    variance: Estimate | None = None
    bias2_plus_noise: Estimate | None = None
    bias2: Estimate | None = None
    _note: Sequence[Sequence[str]] = field(default=(), compare=False)

    @property
    def better(self) -> str | None:
        """The one with the lower error, or None if the 95% interval holds zero."""
        return self.first if self.error.high < 0 else self.second if self.error.low > 0 else None

    def to_frame(self) -> DataFrame:
        """One row per term."""
        return frame(self._records({"first": self.first, "second": self.second}))

    def panel(self) -> Panel:
        """Each term's difference with its 95% interval, against zero."""
        zero = Series(role="limit", x=[-0.5, len(self.terms) - 0.5], y=[0, 0], group=1)
        return self._panel("Term", f"{self.first} less {self.second}", zero)

    def __repr__(self) -> str:
        if self.better is None:
            return f"{super().__repr__()}\nThe interval does not show which has the lower error."
        return f"{super().__repr__()}\nThe error is lower for {self.better}."

    def _table(self) -> TableText:
        columns, rows = term_table(self.terms)
        return [f"{self.first} less {self.second}", *columns[1:]], [*rows, *self._note]


@dataclass(frozen=True, repr=False, kw_only=True)
class DataDecomposition(_Terms):
    """What ``decompose_data`` returns: error = bias2_plus_noise + variance.

    Attributes:
        bias2_plus_noise: The error that the average of many fits would still make.
        variance: The error that comes from the luck of the training set.
        error: The expected loss on a new row.
        member_error: For an ensemble, the error of one member; otherwise None.
        diversity: For an ensemble, ``member_error`` less ``error``; otherwise None.
        loss: "squared" or "zero-one".
        train_size: The rows in a training set. The terms hold at that size.
        train_groups: With groups, the groups in each; ``train_size`` is then their mean rows.
        fits: How many fits were made.
        copies: How many rows repeat another, and stayed with it in every split.
        blocks: For a time series, the blocks of time that the splits kept whole; otherwise 0.

    Notes:
        The ensembles that have ``member_error`` and ``diversity`` are scikit-learn's random
        forests, extra trees, bagging and voting, alone or at the end of a pipeline. Under squared
        loss, the diversity is the members' mean squared distance from the ensemble's prediction.
        Under zero-one loss it is the share of members that are wrong where the ensemble is right,
        less the share that are right where it is wrong, and it can be negative.

    Example:
        >>> import bothways as bw
        >>> result = bw.decompose_data(bw.Polynomial(0), range(50), range(50), rounds=1, rng=0)
        >>> result.to_frame()["term"].tolist(), result.fits
        (['bias2_plus_noise', 'variance', 'error'], 105)
    """

    bias2_plus_noise: Estimate
    variance: Estimate
    error: Estimate
    member_error: Estimate | None = None
    diversity: Estimate | None = None
    loss: Loss
    train_size: int
    train_groups: int | None
    fits: int
    copies: int = 0
    blocks: int = 0
    _resampled: ResampledTerms = field(compare=False)

    def to_frame(self) -> DataFrame:
        """One row per term."""
        return frame(self._records({}, train_size=self.train_size))

    def panel(self) -> Panel:
        """Each term with its 95% interval."""
        return self._panel(f"Term, {self.size}", LABELS[self.loss].capitalize())

    @property
    def size(self) -> str:
        """The training size, in words."""
        if self.train_groups is None:
            return f"trained on {self.train_size:,} rows"
        return f"trained on {self.train_groups:,} groups"

    def _table(self) -> TableText:
        columns, rows = term_table(self.terms)
        return [f"{self.loss} loss, {self.size}", *columns[1:]], [*rows, *split_note(self)]


def difference(a: DataDecomposition, b: DataDecomposition, first: str, second: str) -> Difference:
    """One decomposition less another on the same splits, under their two names."""
    return Difference(first, second, **a._resampled.less(b._resampled))


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """What ``compare`` returns. It prints each model's terms, and how far it is behind the best.

    Attributes:
        results: Each model's ``DataDecomposition``, by name. Indexing gives the same, by a
            name or a place.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(-1, 1, 100)
        >>> y = x + np.random.default_rng(0).normal(0, 0.3, 100)
        >>> result = bw.compare({"mean": bw.Polynomial(0), "line": bw.Polynomial(1)}, x, y, rng=0)
        >>> result.best, result.train_size, result["line"].error.high < 0.2
        ('line', 40, True)
    """

    results: dict[str, DataDecomposition]

    def __getitem__(self, which: str | int) -> DataDecomposition:
        return self.results[name_among(which, list(self.results))]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    @property
    def best(self) -> str:
        """The model with the lowest estimated error. ``difference`` says how sure that is."""
        return min(self.results, key=lambda name: self[name].error.value)

    @property
    def train_size(self) -> int:
        """The rows in each training set. Trained on more, the models may rank otherwise."""
        return self[self.best].train_size

    @property
    def loss(self) -> Loss:
        return self[self.best].loss

    def difference(self, first: str | int, second: str | int) -> Difference:
        """One model's terms less another's, paired. Each is given by its name or its place."""
        first, second = (name_among(which, list(self)) for which in (first, second))
        return difference(self[first], self[second], first, second)

    def to_frame(self) -> DataFrame:
        """One row per model and term."""
        rows = (self[name]._records({"model": name}, train_size=self.train_size) for name in self)
        return frame([row for own in rows for row in own])

    def panel(self) -> Panel:
        """Each other model's terms less the best's, with paired 95% intervals."""
        best = self.best
        others = [self.difference(name, best) for name in self.results if name != best]
        series = [Series(role="limit", x=[-0.5, len(others) - 0.5], y=[0, 0], group=3)]
        for group, term in enumerate(others[0].terms):
            x = [place + 0.2 * (group - 1) for place in range(len(others))]
            series.append(bars(x, [o.terms[term] for o in others], LABELS.get(term, term), group))
        return Panel(
            x_label=f"Model, {self[best].size}",
            y_label=f"Excess over {best}",
            x_ticks=[other.first for other in others],
            series=series,
        )

    def _table(self) -> TableText:
        best, terms, rows = self.best, ("bias2_plus_noise", "variance", "error"), []
        for name, result in self.results.items():
            gap = self.difference(name, best).error
            behind = [] if name == best else [str(gap), interval(gap)]
            rows.append([name, *(str(result.terms[term]) for term in terms), *behind])
        columns = [self[best].size, *terms, f"error less {best}'s", "95% interval"]
        return columns, [*rows, *split_note(self[best])]


def place_of(wanted: object, among: Sequence[object], kind: str) -> int:
    """Where a name or a value stands in a result."""
    for place, each in enumerate(among):
        if each is wanted or (isinstance(same := each == wanted, bool | np.bool_) and same):
            return place
    raise ValueError(f"There is no {kind} {wanted!r}; choose from {', '.join(map(repr, among))}.")


Models: TypeAlias = Mapping[str, Any] | Iterable[Any]


def named(models: Models) -> dict[str, Any]:
    """Several models by name. In a list, each is named as it prints, and a repeat is numbered."""
    if isinstance(models, Mapping) and all(isinstance(name, str) for name in models):
        return dict(models)
    # An ensemble or a pipeline can be iterated over too, but is one model.
    if isinstance(models, Mapping | str) or hasattr(models, "fit") or not np.iterable(models):
        raise TypeError(
            "models must be a list, or a dict whose keys are names, like {'ridge': Ridge(1)}."
        )
    found, seen = {}, Counter[str]()
    for model in models:
        seen[name := printed(model)] += 1
        found[name if seen[name] == 1 else f"{name} #{seen[name]}"] = model
    return found


def printed(model: Any) -> str:
    """A model's ``repr`` on one line."""
    return " ".join(repr(model).split())


def name_among(which: Any, names: list[str]) -> str:
    """The name of the model that is meant by a name or a place."""
    return names[int(which) if isinstance(which, Integral) else place_of(which, names, "model")]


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

    Notes:
        These notes hold for every function that splits data. At least 20 rows, or 20 groups, are
        needed for an interval. ``halvings`` is at least 10.

        **The data.** ``X`` may be an array, a sparse matrix, a list of documents, a precomputed
        kernel or a data frame. Each label of a text or categorical column becomes a 0/1 feature,
        which a built-in model never standardises, and dates become years with a fraction. Any other
        estimator is first tried on the frame as it is, and gets those features only if it fails on
        the text, so a pipeline with its own encoder is left alone. A training set may lack a rare
        label. ``LeastSquares`` then has no prediction for it and says so, while ``Ridge(0)`` gives
        the fit of smallest norm.

        **Classifiers.** Labels may be of any type. Splits are not stratified, as that would make
        the training sets dependent, so a rare class may be absent from some of them. With two
        classes, a built-in model is fitted to 0 and 1, for the labels in sorted order, and predicts
        the second wherever its fit is above one half.

        **Copied rows.** A model that is tested on a copy of a training row looks better than it is.
        So rows that are equal in every column of ``X`` and in ``y`` stay on one side of every
        split, though none is dropped from a fit. Groups that share a copied row are joined, and a
        splitter's copies all go where it sends one of them. With ``groups=range(len(y))`` the rows
        are taken to be independent, and no copies are sought.

        Rows can also be equal by chance, as when a few columns take a few values each, and those
        are split like any others. Chance makes other rows alike in all columns but one. Those near
        misses say how many equal pairs to expect, and the equal rows are taken for copies if there
        are clearly more than five times as many. So is a table in which every row's count is a
        multiple of one number. A row that is far commoner than the rest, such as a row of zeros, is
        not a copy. A few copies among many coincidences cannot be told from them, so give them a
        group. In a few dozen rows a coincidence may pass for a copy, which makes the error a little
        pessimistic.

        **Time series.** A random split would test each day on a fit to the days beside it. So a
        time series is cut into 20 blocks of consecutive times, each of which is a group, and a
        ``train_size`` that counts rows is rounded to whole blocks. There must be at least 40
        different times, and two things must hold.

        - Something tells the time. That is a date in a column or in the index of a data frame, a
          predictor by which the rows are sorted, or the order of the rows if a predictor changes
          gradually along it.
        - Along that order the response is autocorrelated, once its trend and the linear effects of
          the predictors are taken out. Independent rows are therefore left alone, even if they are
          sorted.

        Give ``groups`` to settle it yourself. The error is that on a period which the fit did not
        see, though it may have seen later ones.

        **Refitting.** Each fit uses a fresh copy, and your object is never changed. A scikit-learn
        estimator is cloned, so an earlier fit is forgotten even with ``warm_start=True``, and
        scikit-learn's configuration holds on workers too. Any other object is copied as it stands.
        A model that raises, or predicts NaN or the wrong shape, stops the run with a
        ``ValueError``. A model that keeps an earlier fit would be tested on rows that it may have
        seen, so these are refused:

        - a ``FrozenEstimator``, unless it holds one of scikit-learn's preprocessors, imputers,
          decompositions or vectorisers that takes no response;
        - a part with ``prefit=True`` or ``cv="prefit"``;
        - an object that already predicts the rows better than a constant does, and whose ``fit``
          does not start anew.

        **The model's own randomness.** A ``random_state`` or ``seed`` of None, or a generator under
        any name and at any depth, gets a new seed from ``rng`` for each fit, and the variance
        includes its effect. An integer seed is kept. NumPy's and Python's global generators are
        seeded for each fit, and then put back. No seed can reach a generator that ``fit`` makes for
        itself, and the terms then differ from run to run.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> x = np.linspace(0, 1, 200)
        >>> y = x + np.random.default_rng(0).normal(size=200)
        >>> result = bw.decompose_data(bw.Polynomial(1), x, y, rounds=2, rng=0)
        >>> result.train_size, result.bias2_plus_noise.low < 1 < result.bias2_plus_noise.high
        (80, True)
    """
    learner = Learner.of(estimator, Observations.of(X, y, groups, loss, estimator))
    task = disjoint_task(learner, train_size)
    return decomposed([task], repeats_for([estimator], rounds, halvings), rng, jobs)[0]


class TableByModel(dict[str, Any]):
    """An ``X`` for ``compare`` that gives each named model the same rows in a form of its own."""


def compare(
    models: Models,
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
        models: Two or more models, each as in ``decompose_data``: a dict by name, or a list, in
            which each is named as it prints.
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
    models = named(models)
    inputs.whole("The number of models", len(models), least=2, most=MAX_MODELS)
    tables = X if isinstance(X, TableByModel) else dict.fromkeys(models, X)
    data = Observations.of(tables[next(iter(models))], y, groups, loss, *models.values())
    tasks = [
        disjoint_task(Learner.of(model, replace(data, x=tables[name])), train_size, f"{name}: ")
        for name, model in models.items()
    ]
    results = decomposed(tasks, repeats_for(models.values(), rounds), rng, jobs)
    return Comparison(dict(zip(models, results, strict=True)))


def disjoint_task(learner: Learner, train_size: Any, prefix: str = "") -> ResamplingTask:
    """The task of fitting a model to pairs of disjoint training sets, of the user's size."""
    units = resampling.training_units(train_size, learner.data, disjoint=True)
    return ResamplingTask(learner, FoldScheme.disjoint(units), prefix)


def repeats_for(models: Iterable[Any], rounds: int | None, halvings: int = MIN_HALVINGS) -> int:
    """The repeats, of five fits each, that a user's ``rounds`` and ``halvings`` come to."""
    halvings = inputs.whole("halvings", halvings, least=MIN_HALVINGS, most=MAX_HALVINGS)
    return resampling.rounds_for(rounds, *models) * (1 + 2 * halvings)


def decomposed(
    tasks: Sequence[ResamplingTask], repeats: int, rng: Seed, jobs: int | None
) -> list[DataDecomposition]:
    """The decomposition of each task, on the same splits of the same rows."""
    data = tasks[0].learner.data
    results = resampling.resample(tasks, repeats, Stream.of(rng), jobs)
    return [
        DataDecomposition(
            **{name: result.estimate(name) for name in result.terms},
            loss=data.loss,
            train_size=result.train_size,
            train_groups=task.scheme.train if data.grouped else None,
            copies=data.copies,
            blocks=data.blocks,
            fits=result.fits,
            _resampled=result,
        )
        for task, result in zip(tasks, results, strict=True)
    ]
