"""A built-in model as a scikit-learn regressor."""

from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bothways.analysis.encoding import has_text
from bothways.analysis.fits import fit
from bothways.analysis.sweeps import parameter_names, varied
from bothways.inputs import Vector
from bothways.spec import Ensemble, Model, UndeterminedFit


class Regressor(RegressorMixin, BaseEstimator):
    """What ``as_estimator`` returns. Its parameters are ``model`` and each of that model's own.

    Attributes:
        model: The built-in model. ``set_params`` replaces it by a changed copy.
        fit_: Once fitted, the ``Fit``, with its coefficients and degrees of freedom.

    Example:
        >>> import bothways as bw
        >>> bw.as_estimator(bw.Ridge(1)).set_params(lam=10)
        Regressor(model=Ridge(10))
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model to the rows of X, which has a column for each feature."""
        text = has_text(X)
        X, y = validate_data(self, X, y, skip_check_array=text, dtype=np.float64, y_numeric=True)
        names = None if text else getattr(self, "feature_names_in_", None)
        try:
            self.fit_ = fit(self.model, X if names is None else pd.DataFrame(X, columns=names), y)
        except UndeterminedFit as error:
            # Inside a search or a bag, the size of the training set is not plain to see.
            raise UndeterminedFit(f"{error} (n_samples = {len(y):,})") from None
        return self

    def predict(self, X: Any) -> Vector:
        """One prediction for each row of X."""
        check_is_fitted(self)
        text = self.fit_._encoding is not None
        X = validate_data(self, X, skip_check_array=text, dtype=np.float64, reset=False)
        return self.fit_.predict(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model} | (_parameters(self.model) if deep else {})

    def set_params(self, **params: Any) -> Self:
        model = params.pop("model", self.model)
        # A part is replaced before its own parameters are set, and an alternative is set before
        # the other is unset.
        for name in sorted(params, key=lambda name: (name.count("__"), params[name] is None)):
            if name not in (known := _parameters(model)):
                raise ValueError(
                    f"Invalid parameter {name!r} for {model!r}; choose from "
                    f"{', '.join(['model', *known])}."
                )
            if params[name] is not known[name]:
                model = varied(model, name, params[name])
        self.model = model
        return self

    def __sklearn_clone__(self) -> Self:
        """A model is never changed in place, so copies can share it."""
        return type(self)(self.model)


def as_estimator(model: Model) -> Regressor:
    """Make a built-in model a scikit-learn regressor, for pipelines, searches and ensembles.

    Args:
        model: A built-in model. Its parameters keep their names, such as "degree" or
            "basis__knots", in ``set_params`` and in a search's grid.

    Returns:
        An unfitted ``Regressor``.

    Notes:
        X has a column for each feature, even if there is only one. The regressor takes neither
        sparse matrices nor sample weights. It passes scikit-learn's estimator checks, except that a
        curve in one variable refuses those that give it several features.

    Example:
        >>> import numpy as np
        >>> import bothways as bw
        >>> from sklearn.model_selection import GridSearchCV
        >>> X = np.linspace(-1, 1, 30)[:, None]
        >>> search = GridSearchCV(bw.as_estimator(bw.Polynomial(1)), {"degree": [0, 1, 2]})
        >>> search.fit(X, X[:, 0] ** 2).best_params_
        {'degree': 2}
    """
    if not isinstance(model, Model):
        raise TypeError(f"as_estimator takes a built-in model, such as Ridge(1), not {model!r}.")
    return Regressor(model)


def _parameters(model: Any) -> dict[str, Any]:
    has_fields = isinstance(model, Model) and not isinstance(model, Ensemble)
    names = parameter_names(model) if has_fields else []
    return {name: reduce(getattr, name.split("__"), model) for name in names}
