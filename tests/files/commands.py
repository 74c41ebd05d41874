"""Commands and data that the tests of the four commands share."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

import bothways as bw

SELECT = "select data.csv --x x --y y --max-degree 4 --max-knots 1 --folds 3"
RIDGE = "ridge data.csv --y y"
DECOMPOSE = "decompose data.csv --y y --rounds 1 --model"
ENSEMBLE = "ensemble data.csv --y y --members 5"
MODELS = """
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

def by_name():
    return make_pipeline(make_column_transformer(("passthrough", ["x"])), LinearRegression())

class Mean:
    def fit(self, x, y): self.mean = np.mean(y) + 0 * np.sum(x)
    def predict(self, x): return np.full(len(x), self.mean)

class Raises(Mean):
    def fit(self, x, y): raise KeyError("boom")

class Far(Mean):
    def predict(self, x): return np.full(len(x), self.mean + 9)

class Nan(Mean):
    def predict(self, x): return np.full(len(x), np.nan)
"""


def sample(rows=60):
    rng = np.random.default_rng(0)
    x, g = rng.uniform(-2, 2, rows), rng.choice(["a", "b", "c"], rows)
    return pd.DataFrame({"x": x, "g": g, "y": 3 * x**2 + x + (g == "a") + rng.normal(size=rows)})


def shaped(shape, rows=60):
    """Data on which ``select`` picks the family of that name."""
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 3, rows), rng.normal(size=rows)
    truths = {
        "Polynomial": x**2,
        "Step": 3.0 * (x > 1) - 2 * (x > 2),
        "CubicSpline": x**3 - 6 * np.maximum(x - 1, 0) ** 3 + 12 * np.maximum(x - 2, 0) ** 3,
        "NaturalSpline": bw.fit(bw.NaturalSpline([1, 2]), x, np.sin(2 * x)).predict(x),
        "SmoothingSpline": np.sin(7 * x),
    }
    return pd.DataFrame({"x": x, "y": truths[shape] + noise / 50})


SHAPED = "select data.csv --x x --y y --max-degree 2 --knots 1,2 --folds"


def fitted_by_the_report(ran):
    (section,) = (each for each in ran.results.sections if each.id == "python")
    names = {}
    exec(section.blocks[-1].code, names)
    return SimpleNamespace(**names)
