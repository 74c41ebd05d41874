"""Reading a file, and the commands on it, beside a script with pandas and scikit-learn.

A command also checks its answer, gives intervals and writes a report, and the scripts do not. Both
sides run in this process, so neither pays for its imports.
"""

import numpy as np
import pandas as pd
import pytest
from mlxtend.evaluate import bias_variance_decomp
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

import bothways as bw

ROWS, COLUMNS, MEMBERS = 10_000, 30, 20
FORMATS = {
    "CSV": ("data.csv", {}),
    "CSV with decimal commas": ("commas.csv", {"sep": ";", "decimal": ","}),
    "workbook": ("data.xlsx", {"engine": "calamine"}),
}


@pytest.fixture(scope="module")
def is_timed(request):
    return request.config.getoption("benchmark_enable")


@pytest.fixture(scope="module")
def table(is_timed):
    """Prices, counts, measurements in full and labels. An untimed run has only a few of them."""
    rng = np.random.default_rng(0)
    rows, columns = (ROWS, COLUMNS) if is_timed else (100, 5)
    digits = [2, 0, 15, 3] * columns
    made = {f"x{at}": rng.normal(50, 15, rows).round(digits[at]) for at in range(columns - 2)}
    y = np.sin(made["x0"] / 15) + made["x1"] / 50 + rng.normal(size=rows)
    return pd.DataFrame({**made, "region": rng.choice(["north", "south", "east"], rows), "y": y})


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    table.to_csv(folder / "data.csv", index=False)
    table.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",")
    table.to_excel(folder / "data.xlsx", index=False)
    return folder


@pytest.mark.parametrize("kind", FORMATS)
class TestReading:
    def work(self, kind):
        return f"read_file, {kind}, {ROWS:,} × {COLUMNS}"

    def test_bothways(self, timed, table, folder, kind):
        _, y = timed(lambda: bw.read_file(folder / FORMATS[kind][0], "y"), work=self.work(kind))
        assert y.to_numpy() == pytest.approx(table.y.to_numpy())

    def test_pandas(self, timed, table, folder, kind):
        name, options = FORMATS[kind]
        read = pd.read_excel if kind == "workbook" else pd.read_csv
        found = timed(
            lambda: read(folder / name, **options), work=self.work(kind), by="pandas", target=1
        )
        assert found.y.to_numpy() == pytest.approx(table.y.to_numpy())


def select(X, y):
    """Three of the five families, since scikit-learn has no natural or smoothing splines."""
    bases = [PolynomialFeatures(degree) for degree in range(1, 11)]
    bases += [KBinsDiscretizer(bins, encode="onehot-dense") for bins in range(2, 22)]
    bases += [SplineTransformer(knots, knots="quantile") for knots in range(3, 13)]
    models = (make_pipeline(StandardScaler(), basis, LinearRegression()) for basis in bases)
    scoring = "neg_mean_squared_error"
    return min(-cross_val_score(m, X[:, :1], y, cv=10, scoring=scoring).mean() for m in models)


def ridge(X, y):
    return -RidgeCV(np.logspace(-3, 6, 50)).fit(StandardScaler().fit_transform(X), y).best_score_


def decompose(X, y):
    """As many fits as one round makes, on as many rows."""
    train, test = slice(len(y) * 2 // 5), slice(-len(y) * 2 // 5, None)
    split = X[train], y[train], X[test], y[test]
    return bias_variance_decomp(LinearRegression(), *split, "mse", 105, random_seed=0)[0]


def ensemble(X, y):
    """The curve alone: a fresh ensemble of each size, on one split."""
    cut = len(y) * 85 // 100
    for members in range(2, MEMBERS + 1):
        bag = BaggingRegressor(LinearRegression(), members, max_samples=0.85, bootstrap=False)
        missed = y[cut:] - bag.set_params(random_state=0).fit(X[:cut], y[:cut]).predict(X[cut:])
    return np.mean(missed**2)


OPTIONS = {
    select: ["--x", "x0"],
    ridge: [],
    decompose: ["--model", "linear", "--rounds", 1],
    ensemble: ["--members", MEMBERS, "--no-checks"],
}


@pytest.mark.slow
@pytest.mark.parametrize("script", OPTIONS, ids=lambda script: script.__name__)
class TestCommands:
    def work(self, script):
        return f"bothways {script.__name__}, {ROWS:,} × {COLUMNS}, with its report"

    def test_bothways(self, timed, bothways_command, folder, script):
        words = script.__name__, folder / "data.csv", "--y", "y", *OPTIONS[script], "--jobs", 1
        ran = timed(lambda: bothways_command(*words), work=self.work(script))
        assert ran.exit_code == 0, ran.output

    def test_a_script(self, timed, folder, script):
        def run():
            X = pd.get_dummies(pd.read_csv(folder / "data.csv"), dtype=float)
            y = X.pop("y")
            return script(X.to_numpy(), y.to_numpy())

        by = "pandas and mlxtend" if script is decompose else "pandas and scikit-learn"
        # The noise has variance 1. An untimed ensemble has 15 test rows, whose error is χ²₁₅/15.
        assert 0.2 < timed(run, work=self.work(script), by=by, target=1) < 3
