"""The birthday problem, both ways.

bothways verify examples/birthdays.py --set birthdays.people=40
"""

import numpy as np

from bothways.studies import Claim, Figure, Identity, Panel, Series, Settings, Study, text


class Birthdays(Settings):
    people: int = 23
    days: int = 365


def chance_of_a_match(people, days):
    return 1 - np.prod(1 - np.arange(people) / days)


def claims(settings, rng):
    people, days = settings.people, settings.days

    def distinct(rng, n):
        birthdays = np.sort(rng.integers(days, size=(n, people)), axis=1)
        return 1 + np.count_nonzero(np.diff(birthdays, axis=1), axis=1)

    # With the range declared, the verdict holds however rare a match is.
    yield Claim(
        "match",
        chance_of_a_match(people, days),
        lambda rng, n: distinct(rng, n) < people,
        atol=0.005,
        bounds=(0, 1),
    )
    expected = days * (1 - (1 - 1 / days) ** people)
    yield Claim("distinct-days", expected, distinct, atol=0.02, bounds=(1, people))
    # Each arrival brings a new day if all before have missed it.
    arrivals = np.sum((1 - 1 / days) ** np.arange(people))
    yield Identity("distinct-days-by-arrival", expected, arrivals, scale=days)


def article(settings, rng, checks):
    match, sizes = checks["match"], range(1, 2 * settings.people)
    yield text(
        r"Among {people} people, two share a birthday with chance $1 - \prod (1 - k/d)$ = {p:.4f}.",
        people=settings.people,
        p=match.exact,
    )
    curve = [chance_of_a_match(size, settings.days) for size in sizes]
    series = [
        Series(role="exact", label="Exact", x=sizes, y=curve),
        Series(role="simulated", label="Simulated", x=[settings.people], y=[match.estimate]),
    ]
    yield Figure(
        id="curve",
        caption="The chance of a shared birthday.",
        alt="The chance rises with the number of people; the simulated point is on the curve.",
        panels=[Panel(x_label="People", y_label="Chance of a match", series=series)],
    )


study = Study("birthdays", "Shared birthdays", claims, settings=Birthdays, article=article)
