"""The study whose store in this folder was written by bothways 0.2.0. It must stay as it is."""

from bothways.studies import Claim, Measurement, Study


def claims(settings, rng):
    yield Measurement("rolls", lambda rng: rng.integers(1, 7, 5))
    yield Claim("mean", 3.5, lambda rng, n: rng.integers(1, 7, n), rtol=0.05)


study = Study("die", "A fair die", claims)
