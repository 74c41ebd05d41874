"""The Black–Scholes price and delta of a European call, against simulated payoffs.

bothways verify examples/call_option.py --set call-option.strike=120
"""

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from bothways.studies import Claim, Settings, Study


class Option(Settings):
    spot: float = Field(100, gt=0)
    strike: float = Field(105, gt=0)
    rate: float = Field(0.03, description="continuously compounded, a year")
    volatility: float = Field(0.2, gt=0)
    years: float = Field(1, gt=0)


def claims(option, rng):
    spread, discount = option.volatility * option.years**0.5, np.exp(-option.rate * option.years)
    d1 = np.log(option.spot / (discount * option.strike)) / spread + spread / 2
    price = option.spot * ndtr(d1) - discount * option.strike * ndtr(d1 - spread)

    def payoff_and_slope(rng, n):
        growth = np.exp(spread * rng.standard_normal(n) - spread**2 / 2) / discount
        gain = option.spot * growth - option.strike
        return discount * np.column_stack([np.maximum(gain, 0), growth * (gain > 0)])

    yield Claim(["price", "delta"], [price, ndtr(d1)], payoff_and_slope, rtol=0.01)


study = Study("call-option", "A European call", claims, settings=Option)
