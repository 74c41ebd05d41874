"""``bothways ensemble``: the built-in ensemble study, with a file in place of Abalone."""

from typing import Any

from bothways import inputs
from bothways.analysis.decompositions import Difference
from bothways.analysis.encoding import Encoding, encoded
from bothways.analysis.units import Units, dates_of, split_note
from bothways.files.request import Request, call, expression
from bothways.files.wording import grouping
from bothways.results.document import Results
from bothways.runner import Stream
from bothways.studies.ensemble import MEMBER, STUDY, Data, EnsembleSettings, Split, study_on

LEAST_ROWS = 20
"""Chosen, not derived: it leaves three rows for testing."""

SUBSET_SHARE = 3000 / 3550
"""The share of the training rows that each member sees, as in the study on Abalone."""


def run(request: Request, members: int) -> Results:
    """Run the ensemble study on the file, for ensembles of up to this many ``members``."""
    file, table = request.data, request.data.predictors()
    encoding = Encoding.of(table)
    data = Data(
        encoding(table),
        file.y.values,
        file.y.name,
        file.source.path.name,
        groups=file.units.groups,
        grouping=grouping(file),
        features=tuple(encoding.names),
    )
    outcome = request.run(study_on(data, SUBSET_SHARE), members=members)
    options = {"n_estimators": members, "max_samples": round(SUBSET_SHARE, 3), "bootstrap": False}
    lines = [
        "import pandas as pd",
        "from sklearn.ensemble import BaggingRegressor",
        "X = pd.get_dummies(X, dtype=float)",
        f"member = bw.as_estimator({expression(MEMBER)})",
        # scikit-learn takes a seed of 32 bits.
        call("model = BaggingRegressor", "member", **options, random_state=request.seed % 2**32),
        "model.fit(X, y)",
    ]
    remark = "This is the same ensemble, fitted to all the rows and with subsets of its own."
    return request.results(outcome, remark, lines)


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
    # This is the command's first split, as the engine gives this stream to the study's claims.
    stream = Stream(inputs.whole("rng", rng, least=0), (STUDY.name,))
    data = Data(x, response, "y", "X", units.groups)
    gap = Split(data, settings, stream.generator(), SUBSET_SHARE).gap()
    return Difference(f"the average of {members} fits", "one fit", gap, _note=split_note(units))
