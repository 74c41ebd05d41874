"""Fitting a user's estimator: a fresh copy each time, seeded from the simulation's generator.

Cloning and finding the seeds cost about as much as a small fit, so a ``Refitter`` does them once.

Every source of randomness in the estimator, however deeply nested, is read in one way. A
``random_state`` or ``seed`` of None, or a generator under any name, means that the randomness is
part of the method: each fit gets a new seed from ``rng``, and the variance includes its effect. An
integer is kept: the method is then one fixed function of the data. NumPy's and Python's global
generators are seeded from ``rng`` for each fit, and then put back as they were.
"""

import copy
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bothways.inputs import Vector

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_GLOBAL_GENERATORS = threading.RLock()
_UNSUPERVISED = tuple(
    f"sklearn.{name}" for name in ("preprocessing", "decomposition", "impute", "feature_extraction")
)


class Refitter:
    """Fits fresh copies of any object with ``fit(x, y)`` and ``predict(x)``. It can be pickled.

    A scikit-learn estimator is cloned, so it forgets any earlier fit. Another object is copied as
    it stands, and refused if it keeps what it has learnt.

    ``finite`` is the caller's word that every input will be finite, even in single precision.
    """

    def __init__(self, estimator: Any, *, finite: bool = False) -> None:
        from sklearn import clone, get_config

        require_estimator(estimator)
        self.name = type(estimator).__name__
        with failure_of(self.name, "be copied"):
            self.template, parts = _copied(clone(estimator, safe=False))
        objects = [part for part in parts if hasattr(part, "__dict__")]
        for part in objects:
            _require_unfrozen(part)
        # The attributes that get a new seed for each fit.
        self._unseeded = [
            (part, name)
            for part in objects
            for name, value in vars(part).items()
            if isinstance(value, _GENERATORS)
            or (value is None and name in ("random_state", "seed"))
        ]
        # scikit-learn's configuration belongs to a thread, so a worker would not inherit it.
        self._config = get_config()
        # A search fits on after an invalid candidate, so one success vouches for nothing.
        self._searches = any("error_score" in vars(part) for part in objects)
        # Code that is not scikit-learn's may use the global generators, or keep an earlier fit.
        self._foreign = self._searches or not all(map(_is_scikit_learn, objects or [estimator]))
        # Looking for NaN again takes a tenth of a small fit. But a part could pass one to another.
        self._config["assume_finite"] |= finite and len(objects) == 1 and not self._foreign
        # Arrays, or attributes such as coef_, are the traces that a fit leaves.
        self._holds_fit = any(isinstance(part, np.ndarray | np.floating) for part in parts) or any(
            name.endswith("_") for part in objects for name in vars(part)
        )
        self._tried = False

    @contextmanager
    def fitted(self, x: Any, y: Any, rng: np.random.Generator) -> Iterator[Any]:
        """A new fitted copy, to be used within the block, where its surroundings are fixed."""
        from sklearn import config_context

        # Checking the same parameters again would take a sixth of a small fit.
        skip = {"skip_parameter_validation": True} if self._tried and not self._searches else {}
        seeding = _global_seed(rng) if self._foreign else nullcontext()
        with config_context(**self._config | skip), seeding:
            if self._foreign and not self._tried:
                self._require_forgetful(x, y)
            fresh = self._fit(rng, (x, y))
            self._tried = True
            yield fresh

    def fit_predict(self, x: Any, y: Any, at: Any, rng: np.random.Generator) -> Vector:
        """Predictions (m,) at the rows ``at``, from a new copy fitted to x and y."""
        with self.fitted(x, y, rng) as fitted:
            return predict_numbers(fitted, at)

    def _fit(self, rng: np.random.Generator, *training_sets: tuple[Any, Any]) -> Any:
        """A new copy with new seeds, fitted to each (x, y) in turn."""
        # Copied together, so that the listed parts are those of the copy.
        fresh, unseeded = copy.deepcopy((self.template, self._unseeded))
        for part, name in unseeded:
            vars(part)[name] = _reseeded(vars(part)[name], part, part is fresh, rng)
        for x, y in training_sets:
            with failure_of(self.name, f"fit {len(y):,} rows"):
                # Some estimators work in place, and the caller may use these arrays again.
                fresh.fit(x.copy(), y.copy())
        return fresh

    def _require_forgetful(self, x: Any, y: Any) -> None:
        """Refuse a model that predicts these rows before it is fitted, and does not start anew.

        A fit that starts anew gives the same predictions whatever it was fitted to before. So it is
        fitted to shuffled responses and then to the real ones, beside a fit to the real ones twice.
        """

        def after(*responses: Any) -> NDArray[Any]:
            with _global_seed(np.random.default_rng(0)):
                sets = [(x, response) for response in responses]
                return predict_values(self._fit(np.random.default_rng(0), *sets), x)

        try:
            before = after()
        except ValueError:
            return  # It has not been fitted.
        if not _better_than_a_constant(before, y):
            return
        shuffled = np.random.default_rng(0).permutation(y)
        if np.array_equal(after(shuffled), before):
            # A fixed rule, such as the true curve, has learnt nothing that it could keep.
            keeps = self._holds_fit
        else:
            # Its own randomness moves on from fit to fit, so both sides make two.
            keeps = not np.array_equal(after(shuffled, y), after(y, y))
        if keeps:
            raise ValueError(
                f"This {self.name} is already fitted, and its fit does not start anew, so it "
                "would be tested on rows that it may have seen. Pass one that was never fitted, "
                "or make fit forget what it has learnt."
            )


def require_estimator(estimator: Any) -> None:
    """Refuse anything but an instance with ``fit`` and ``predict``."""
    if isinstance(estimator, type):
        raise TypeError(f"Pass an instance, {estimator.__name__}(), and not the class.")
    # Some scikit-learn estimators hide their class's predict until they are fitted.
    owners = (estimator, type(estimator))
    missing = [
        side
        for side in ("fit", "predict")
        if not any(callable(getattr(owner, side, None)) for owner in owners)
    ]
    if missing:
        raise TypeError(
            f"{type(estimator).__name__} has no {' or '.join(missing)} method. A model to be "
            "refitted is a built-in one, or an object with fit(x, y) and predict(x); "
            "these are never derived from weights(x, at)."
        )


def predict_values(fitted: Any, at: Any) -> NDArray[Any]:
    """One prediction of any type for each row of ``at``."""
    name, rows = type(fitted).__name__, at.shape[0]
    with failure_of(name, "predict"):
        predicted = np.asarray(fitted.predict(at.copy()))
    if predicted.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{name} predicted an array of shape {predicted.shape} for {rows:,} rows; "
            "predict must give one value for each row."
        )
    return predicted.reshape(rows)


def predict_numbers(fitted: Any, at: Any) -> Vector:
    """One finite number for each row of ``at``."""
    name, predicted = type(fitted).__name__, predict_values(fitted, at)
    if predicted.dtype.kind not in "biufO":
        raise ValueError(
            f"{name} predicted {predicted[0].item()!r}, but squared error needs real numbers; "
            "use a regressor."
        )
    with failure_of(name, "predict real numbers"):
        numbers = predicted.astype(np.float64)
    if bad := np.count_nonzero(~np.isfinite(numbers)):
        raise ValueError(
            f"{name} predicted NaN or infinity for {bad:,} of {len(numbers):,} rows; "
            "check that it converges, and that it can predict away from its training rows."
        )
    return numbers


@contextmanager
def failure_of(name: str, task: str) -> Iterator[None]:
    """Turn whatever the user's code raises into a ValueError that says whose failure it is."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{name} failed to {task}. {type(error).__name__}: {error}") from error


def _reseeded(old: Any, owner: Any, alone: bool, rng: np.random.Generator) -> Any:
    """A seed in place of None, and a new generator of the same type in place of a generator."""
    seed, module = int(rng.integers(2**31)), type(owner).__module__
    if isinstance(old, random.Random):
        return random.Random(seed)
    if isinstance(old, np.random.Generator) and not module.startswith("sklearn."):
        return np.random.default_rng(seed)
    # Expanding an integer into a Mersenne Twister takes half as long as growing a small tree.
    if isinstance(old, np.random.RandomState) or (alone and module.startswith("sklearn.tree.")):
        return np.random.RandomState(np.random.PCG64(seed))
    return seed


@contextmanager
def _global_seed(rng: np.random.Generator) -> Iterator[None]:
    """Seed NumPy's and Python's global generators for the block, and then put them back."""
    seed = int(rng.integers(2**32))
    with _GLOBAL_GENERATORS:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


def _copied(original: Any) -> tuple[Any, list[Any]]:
    """A deep copy, and every object within it, in whatever container.

    ``get_params`` would miss a shuffling splitter, and the estimators in a search's grid.
    """
    memo: dict[int, Any] = {}
    return copy.deepcopy(original, memo), list(memo.values())


def _is_scikit_learn(part: Any) -> bool:
    """Whether it runs only scikit-learn's code, which draws from ``random_state`` alone."""
    own = type(part).__module__.startswith("sklearn.")
    return own and not any(map(callable, vars(part).values()))


def _require_unfrozen(part: Any) -> None:
    """Refuse a part that keeps a fit to a response. A frozen scaler or PCA has seen none."""
    settings, kind = vars(part), type(part).__name__
    frozen = kind == "FrozenEstimator" and (
        not type(part.estimator).__module__.startswith(_UNSUPERVISED)
        or part.estimator.__sklearn_tags__().target_tags.required
    )
    if frozen or settings.get("prefit") is True or str(settings.get("cv")) == "prefit":
        raise ValueError(
            f"A {'' if frozen else 'prefit '}{kind} cannot be refitted, so it would be tested on "
            "rows that it may have seen. Pass the estimator itself, neither frozen nor prefit."
        )


def _better_than_a_constant(predicted: NDArray[Any], y: NDArray[Any]) -> bool:
    if predicted.dtype.kind == y.dtype.kind == "f":
        return bool(np.mean((y - predicted) ** 2) < y.var())
    return bool(np.sum(predicted == y) > np.unique(y, return_counts=True)[1].max())
