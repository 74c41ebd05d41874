"""An experiment on the mean of a normal sample, which several modules of tests vary."""

import pytest

import bothways as bw


def sample(rng, n):
    return rng.normal(size=n)


def batch(rng, size, n):
    return rng.normal(size=(size, n))


def mean(x):
    return x.mean(axis=-1)


def jittered(x, rng):
    return x.mean(axis=-1) + rng.normal(size=x.shape[:-1])


def estimates(methods, n=(4, 9), replications=30, batched=False, **options):
    experiment = bw.Experiment(batch if batched else sample, methods, {"n": n}, 0, batched=batched)
    return experiment.run(replications, **{"rng": 0, **options}).estimates


def of(frame, method):
    return frame[frame.method == method].reset_index(drop=True)


both_modes = pytest.mark.parametrize("batched", [False, True])
