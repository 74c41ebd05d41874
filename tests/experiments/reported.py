"""The runs that the tests of the plots and of the article show."""

from functools import cache

import numpy as np

import bothways as bw
from bothways.files.wording import plain

ODD = "<b>$x$ & _y"


def honest(x):
    return {"estimate": x.mean(axis=1), "se": np.full(len(x), x.shape[1] ** -0.5)}


def bold(x):
    return {"estimate": np.where(x[:, 0] > 2, np.nan, x.mean(axis=1)), "se": honest(x)["se"] / 2}


@cache
def run_at(**conditions):
    def generate(rng, size, n, mu=0, **others):
        return rng.normal(mu, size=(size, n))

    methods, truth = {"honest": honest, ODD: bold}, lambda mu=0: mu
    return bw.Experiment(generate, methods, conditions, truth, batched=True).run(400, rng=0)


def grid():
    return run_at(n=(16, 4), mu=(0, 1))


def blocks_of(run):
    blocks = run.blocks()
    prose = " ".join(plain(block) for block in blocks if block.type == "text")
    return prose, {(b.type, b.id): b for b in blocks if hasattr(b, "id")}


def table_of(run, measure, method):
    return run.performance(measure=measure).query("method == @method")
