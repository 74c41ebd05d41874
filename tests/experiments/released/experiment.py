"""The experiments whose store in this folder was written by bothways 0.2.0. It must stay as it is.

Both were run with 1,200 replications and the seed 0 while ``OUTAGE`` was true: first with a
``CRITICAL`` of 1.645, and then with 1.96.
"""

import numpy as np

import bothways as bw

CRITICAL = 1.96
OUTAGE = False


def generate(rng, n):
    return rng.normal(size=n)


def z_test(x):
    return {"rejects": abs(x.sum(axis=-1)) / x.shape[-1] ** 0.5 > CRITICAL}


def fragile(x):
    if OUTAGE and np.any(x[..., 0] > 2.5):
        raise ConnectionError("The licence server is down.")
    return x.mean(axis=-1)


def unbounded(x, rng):
    high = np.where(x[..., 0] > 1.5, np.inf, np.round(rng.random(x.shape[:-1]), 1))
    return {"low": -high, "high": high}


def batch(rng, size, n):
    return rng.normal(size=(size, n))


methods = {"z": z_test, "fragile": fragile, "unbounded": unbounded}
single = bw.Experiment(generate, methods, {"n": [4]}, 0)
batched = bw.Experiment(batch, {"fragile": fragile}, {"n": [4]}, 0, batched=True)
