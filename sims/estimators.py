"""Fitting a user's estimator: a fresh copy each time, seeded from the simulation's generator.

Cloning and finding the seeds cost about as much as a small fit, so a ``Refitter`` does them once.

Every ``random_state`` in the estimator, however deeply nested, is read in one way. None, or a
NumPy generator, means that the randomness is part of the method: each fit gets a new seed from
``rng``, and the variance includes its effect. An integer is kept: the method is then one fixed
function of the data, and the variance is that of the data alone.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bothways.spec.inputs import Vector

_UNFIXED = (type(None), np.random.RandomState, np.random.Generator)


class Refitter:
    """Fits fresh copies of any object with ``fit(x, y)`` and ``predict(x)``. It can be pickled.

    A scikit-learn estimator is cloned, so it forgets any earlier fit. Another object is copied as
    it stands, so its ``fit`` has to start anew.
    """

    def __init__(self, estimator: Any) -> None:
        from sklearn.base import clone

        require_estimator(estimator)
        self.name = type(estimator).__name__
        with failure_of(self.name, "be copied"):
            self.template = clone(estimator, safe=False)
        parts = _parts(self.template)
        self._unseeded = [p for p in parts if isinstance(vars(p).get("random_state", 0), _UNFIXED)]
        # A search fits on after an invalid candidate, so one success vouches for nothing.
        self._searches = any("error_score" in vars(part) for part in parts)
        self._validated = False

    def fit(self, x: Any, y: Any, rng: np.random.Generator) -> Any:
        """A new fitted copy."""
        from sklearn import config_context

        fresh, unseeded = copy.deepcopy((self.template, self._unseeded))
        for part in unseeded:
            vars(part)["random_state"] = _random_state(fresh, rng)
        # Checking the same parameters again would take a sixth of a small fit.
        checks = config_context(skip_parameter_validation=self._validated or None)
        with checks, failure_of(self.name, f"fit {len(y):,} rows"):
            # Some estimators work in place, and the caller may use these arrays again.
            fresh.fit(x.copy(), y.copy())
        self._validated = not self._searches
        return fresh

    def fit_predict(self, x: Any, y: Any, at: Any, rng: np.random.Generator) -> Vector:
        """Predictions (m,) at the rows ``at``, from a new copy fitted to x and y."""
        return predict_numbers(self.fit(x, y, rng), at)


def require_estimator(estimator: Any) -> None:
    """Refuse anything but an instance with ``fit`` and ``predict``."""
    if isinstance(estimator, type):
        raise TypeError(f"Pass an instance, {estimator.__name__}(), and not the class.")
    missing = [side for side in ("fit", "predict") if not callable(getattr(estimator, side, None))]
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


def _random_state(estimator: Any, rng: np.random.Generator) -> int | np.random.RandomState:
    seed = int(rng.integers(2**31))
    if type(estimator).__module__.startswith("sklearn.tree."):
        # Expanding an integer into a Mersenne Twister takes half as long as growing a small tree.
        return np.random.RandomState(np.random.PCG64(seed))
    return seed


def _parts(estimator: Any) -> list[Any]:
    """Every object with attributes within ``estimator``, itself included.

    ``get_params`` would miss a shuffling splitter, and the estimators in a search's grid.
    """
    found, seen, pending = [], set(), [estimator]
    while pending:
        part = pending.pop()
        # Classes, functions and modules are shared with the caller, even after a deep copy.
        if id(part) in seen or isinstance(part, type | FunctionType | ModuleType):
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict):
            pending += part.values()
        elif attributes := getattr(part, "__dict__", None):
            found.append(part)
            pending += attributes.values()
    return found
