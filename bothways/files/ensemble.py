"""``bothways ensemble``: the built-in ensemble study, with a file in place of Abalone."""

from typing import Any

from bothways.analysis.encoding import Encoding, encoded
from bothways.analysis.observations import Units
from bothways.analysis.time_series import dates_of
from bothways.files import python
from bothways.files.request import Request
from bothways.results.data_decompositions import split_note
from bothways.results.differences import Difference
from bothways.results.document import Results
from bothways.spec import inputs
from bothways.studies.engine import Engine
from bothways.studies.ensemble import Data, EnsembleSettings, study_on
from bothways.studies.ensemble.averaging import MEMBER
from bothways.studies.running import StudyRun

LEAST_ROWS = 20
SUBSET_SHARE = 3000 / 3550
"""Of the training rows, as for Abalone."""


def run(request: Request, *, members: int = 100) -> Results:
    file = request.data
    encoding = Encoding.of(table := python.predictors(file))
    data = Data(
        encoding(table),
        file.y.values,
        file.y.name,
        file.source.path.name,
        groups=request.units.groups,
        grouping=request.grouping,
        features=tuple(encoding.names),
    )
    study = study_on(data, SUBSET_SHARE)
    options = {"n_estimators": members, "max_samples": round(SUBSET_SHARE, 3), "bootstrap": False}
    arguments = ["member", *python.keywords(options | {"random_state": request.seed % 2**32})]
    recipe = python.Recipe(
        "This is the same ensemble, fitted to all the rows and with subsets of its own.",
        [
            "X = pd.get_dummies(X, dtype=float)",
            f"member = bw.as_estimator({python.expression(MEMBER)})",
            python.call("model = BaggingRegressor", arguments),
            "model.fit(X, y)",
        ],
        ["import pandas as pd", "from sklearn.ensemble import BaggingRegressor"],
    )
    return request.results(request.run(study, EnsembleSettings(members=members)), recipe)


def compare_ensemble(X: Any, y: Any, members: int = 100, *, rng: int = 0) -> Difference:
    """Compare an average of least-squares fits to subsets with one fit to all the training rows.

    Args:
        X: An array or a data frame. Each label of a text column gets a 0/1 feature.
        y: The response. Rows match by position, and 15% of them are held out for testing,
            in blocks of time if they are a time series.
        members: How many fits are averaged. Each sees about 85% of the training rows.
        rng: A whole number, as for the command's ``--seed``.

    Returns:
        A ``Difference`` of the two test errors, for these training rows.

    Example:
        >>> import bothways as bw
        >>> from sklearn.datasets import load_diabetes
        >>> print(bw.compare_ensemble(*load_diabetes(return_X_y=True), members=5).better)
        None
    """
    x, settings = encoded(X), EnsembleSettings(members=members)
    response = inputs.response("y", y, len(x))
    units = Units.found(X, response, dates=dates_of(y))
    study = study_on(Data(x, response, "y", "X", units.groups), SUBSET_SHARE)
    request = StudyRun(study, settings, inputs.whole("rng", rng, least=0))
    outcome = Engine(checking=False).run([request])
    if outcome.failures:
        raise ValueError(outcome.failures[0].error)
    gap = outcome.findings[study.name].measured["curve"]["gap"]
    return Difference(f"the average of {members} fits", "one fit", gap, _note=split_note(units))
