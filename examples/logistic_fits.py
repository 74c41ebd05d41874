"""Two estimators of a log odds ratio in small samples, of which one sometimes fails to converge.

Where x separates the outcomes, the likelihood has no maximum. Firth's penalty always gives one.

bothways experiment examples/logistic_fits.py --replications 1000 --reference firth
"""

from functools import partial

import numpy as np
from scipy.special import expit

import bothways as bw


def generate(rng, n, slope):
    x = rng.normal(size=n)
    return np.column_stack([np.ones(n), x]), rng.random(n) < expit(slope * x - 1)


def fit(data, penalised):
    """Newton's method, on the likelihood or on Firth's penalised one."""
    X, y = data
    coef = np.zeros(2)
    for _ in range(200 if penalised else 25):
        chance = expit(X @ coef)
        weight = chance * (1 - chance)
        covariance = np.linalg.inv(X.T @ (weight[:, None] * X))
        leverage = weight * np.sum(X @ covariance * X, axis=1)
        step = covariance @ X.T @ (y - chance + penalised * leverage * (0.5 - chance))
        coef += step / (1.5 if penalised else 1)
        if np.abs(step).max() < 1e-6:
            return {"estimate": coef[1], "se": np.sqrt(covariance[1, 1])}
    raise RuntimeError("Newton's method did not converge")


experiment = bw.Experiment(
    generate,
    methods={"likelihood": partial(fit, penalised=False), "firth": partial(fit, penalised=True)},
    conditions={"slope": [1, 2], "n": [15, 30, 100]},
    truth=lambda slope: slope,
)

if __name__ == "__main__":
    run = experiment.run(1000, rng=0)
    print(run)
    print(run.compare("likelihood", "firth").query("measure == 'rmse'").to_string())
