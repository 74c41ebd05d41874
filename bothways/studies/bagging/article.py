"""The article on bagging."""

from bothways.studies import Findings, Panel, Series, wording
from bothways.studies.bagging.settings import RANKS, SHIFTS, TEST_POINTS, Bagging
from bothways.studies.wording import TERM_LABELS, Blocks, number, outcome, percent

TITLE = "When bagging helps"
TERMS = ("variance", "test-error")


def _answer(settings: Bagging, findings: Findings) -> Blocks:
    fits = {"the plain fit": "plain", "the bag": f"members={settings.members}"}

    def moves(term: str, what: str) -> str:
        before, after = (findings[f"neighbour/{fit}/{term}"].exact for fit in fits.values())
        return f"{'lowers' if after < before else 'raises'} {what} from {before:.3g} to {after:.3g}"

    errors = {label: f"neighbour/{fit}/test-error" for label, fit in fits.items()}
    plain, bagged = wording.exact(findings, errors.values())
    trees = findings.measured["tree-errors"]
    share = percent(abs(trees["gain"].value) / trees["plain"].value)
    effect = {
        1: f"lowers the test error by about {share}",
        0: "makes no clear difference to the test error",
        -1: f"raises the test error by about {share}",
    }[wording.sign(trees["gain"])]
    passage = f"""**Bagging {"helps" if bagged < plain else "does not help"} the nearest neighbour
        here: a bag of {settings.members} {moves("test-error", "its test error")}.** It
        {moves("variance", "the variance")}. Bagging smooths a hard choice, by spreading the weight
        of one row over several. That averages out noise. It can also move the bias either way, and
        a finite bag has some randomness of its own.

        For a tree of depth {settings.depth}, such a bag {effect}. That comes from simulation alone,
        and has no formula to confirm it."""
    yield from wording.answer(passage, findings)
    yield from wording.close_call(findings, errors)


def _exercise(settings: Bagging, findings: Findings) -> Blocks:
    yield f"""# The exercise
    {settings.seen_at(settings.x)} Variances and test errors are averaged over {TEST_POINTS} test
    points, each a quarter of a step past an input.

    A **resample** draws $n$ rows from the training set, with replacement. **Bagging** fits a model
    to each of $B$ resamples, and averages the predictions of these members. It cannot improve the
    mean of the responses, since an endless bag gives that very mean back. The `ensemble` study
    tries much the same on least squares. What does bagging do for a fit that makes a hard choice:
    which row is nearest, where to cut, yes or no?"""


def _neighbour(settings: Bagging, findings: Findings) -> Blocks:
    exact, members = findings.measured["neighbour"], range(1, settings.members + 1)
    ends, panels = [1, settings.members], []
    for term in TERMS:
        (*curve, endless), plain = exact[term], findings[f"neighbour/plain/{term}"].exact
        names = [f"neighbour/members={size}/{term}" for size in settings.sizes]
        series = [
            Series(role="exact", label="Bagged, exact", x=members, y=curve),
            *wording.points(settings.sizes, wording.simulated(findings, names), "Simulated"),
            Series(role="exact", label="Not bagged", x=ends, y=[plain] * 2, group=1),
            Series(role="limit", label="Limit of an endless bag", x=ends, y=[endless] * 2, group=2),
        ]
        panels.append(Panel(x_label="Members, B", y_label=TERM_LABELS[term], series=series))
    (*errors, endless), plain = exact["test-error"], findings["neighbour/plain/test-error"].exact
    if enough := [size for size, error in enumerate(errors, 1) if error < plain]:
        finding = f"A bag beats the plain fit from B = {enough[0]} on."
    elif endless < plain:
        finding = f"No bag of up to {settings.members} beats the plain fit, but a larger one would."
    else:
        finding = "No bag beats the plain fit, however large: it would add too much bias."
    yield f"""## The nearest neighbour
    The plain fit predicts the response of the row that is nearest to the test point. A member does
    the same within its resample, which may lack that row. {finding}"""
    caption = "The bagged nearest neighbour against the size of its bag."
    alt = f"Variance and test error against the number of members. {finding}"
    yield wording.figure("neighbour", caption, alt, *panels)
    fits = {"plain": "Not bagged", **{f"members={m}": f"Bag of {m}" for m in settings.sizes}}
    labels = {f"neighbour/{fit}/{t}": [fits[fit], TERM_LABELS[t]] for t in TERMS for fit in fits}
    caption = "The nearest neighbour's exact errors, and their checks by simulation."
    yield wording.checks_table("neighbour", caption, ["Fit", "Quantity"], labels, findings)


def _trees(settings: Bagging, findings: Findings) -> Blocks:
    found, errors = findings.measured["trees"], findings.measured["tree-errors"]
    sizes, v, rho = settings.sizes[1:], found["variance"], found["correlation"]
    yield rf"""## Trees
    A regression tree cuts the inputs in two where that lowers the squared error most, and cuts each
    part again, down to a depth of {settings.depth}. It predicts the mean response in each last
    part. In simulations, one tree on all the rows has a test error of {errors["plain"]}, and a bag
    of {settings.members} has {errors["bagged"]}. On the same training sets the gain is
    {errors["gain"]}. Each ± is a standard error.

    No formula gives a tree's variance, but one says how a bag's follows from its members': it is
    $\rho v + (1 - \rho)v/B$, as derived below. Pairs of trees put one member's variance at about
    $v = {number(v, 2)}$, and the correlation of two members of one bag at about $\rho = {rho:.2f}$.
    The checks set the formula, fed by such pairs, against a separate simulation of whole bags.
    Another check sets our trees against those of scikit-learn."""
    series = [
        Series(role="fit", label="ρv + (1 − ρ)v/B", x=range(1, sizes[-1] + 1), y=found["law"]),
        *wording.points(sizes, found["bags"], "Simulated bags"),
        Series(role="limit", label="Limit, ρv", x=[1, sizes[-1]], y=[rho * v] * 2, group=2),
    ]
    caption = """The variance of a bag of trees, with 95% intervals. The curve's v and ρ are
    simulated too."""
    alt = f"The variance falls from {v:.2g} for one member towards {rho * v:.2g}."
    yield wording.plot("trees", caption, alt, "Members, B", "Variance", series)
    caption = "The variance of a bag of trees, and how far the checks find it from the formula."
    rows = [
        [m, found["bags"][index], *outcome(findings, f"trees/members={m}/variance")]
        for index, m in enumerate(sizes)
    ]
    columns = ["Members", "Simulated variance", "Bags less formula", "Verdict"]
    yield wording.table("trees", caption, columns, rows)


def _indicator(settings: Bagging, findings: Findings) -> Blocks:
    curves, bagged = findings.measured["indicator"], findings.measured["bagged-indicator"]
    yield rf"""## Yes or no
    The simplest hard choice, which Bühlmann and Yu studied, is the indicator
    $1\{{\bar{{y}} \le t\}}$. It is 1 if the mean $\bar{{y}}$ of $n$ standard normal values is at
    most $t$, and else 0. At $t = 0$ that is the toss of a coin, with variance 1/4. An endless bag
    gives the share of resamples that say yes, which moves smoothly with the data. Its variance
    there tends to 1/12, or 0.083, as $n$ grows. That is a limit, and so no check can confirm it at
    n = {settings.n}, where a simulation gives {bagged[SHIFTS.index(0)]}. Far from $t = 0$ the plain
    choice is almost certain, and the bag varies more than it does."""
    plain = wording.simulated(findings, [f"indicator/shift={shift}/variance" for shift in SHIFTS])
    series = [
        Series(role="exact", label="Plain, exact", x=curves["shift"], y=curves["plain"], group=1),
        *wording.points(SHIFTS, plain, "Plain, simulated", 1),
        Series(role="limit", label="Bagged, limit in n", x=curves["shift"], y=curves["limit"]),
        *wording.points(SHIFTS, bagged, "Bagged, simulated"),
    ]
    caption = "The variance of the indicator, plain and with an endless bag."
    alt = """The plain indicator's variance peaks at 1/4 at t = 0. The bagged one's limit is a lower
    and wider hump, with its peak at 1/12."""
    yield wording.plot("indicator", caption, alt, "t√n", "Variance", series)


def _derivation(settings: Bagging, findings: Findings) -> Blocks:
    yield r"""# The derivation
    **Any bag.** At one test point, let each member's prediction have the variance $v$, over
    training sets and resamples. Two members share a training set, so they have some correlation
    $\rho$. The variance of a sum of $B$ members has $B$ variances and $B(B - 1)$ covariances
    $\rho v$ in it. Dividing by $B^2$,
    $$\text{variance of the bag} = \rho v + \frac{(1 - \rho)v}{B}.$$
    **The nearest neighbour.** A resample misses $i$ given rows with the chance $(1 - i/n)^n$, so it
    holds any one row with the chance $1 - (1 - 1/n)^n$. Number the rows from the nearest outwards.
    A member uses row $i$ if its resample misses the first $i - 1$ rows but not the first $i$, which
    has the chance
    $$w_i = \left(1 - \frac{i - 1}{n}\right)^n - \left(1 - \frac{i}{n}\right)^n.$$
    So an endless bag predicts $\sum_i w_i y_i$, where $y_i$ is the response of row $i$. Write $f_i$
    for the truth at that row. Every bag has the mean $m = \sum_i w_i f_i$, and its bias is $m$ less
    the truth at the test point. The two parts of its variance come from
    $$\rho v = \sigma^2\sum_i w_i^2, \qquad v = \sigma^2 + \sum_i w_i(f_i - m)^2.$$
    The first is the variance of the endless bag. The second is that of one member, which has one
    row's noise and a random choice of row. The plain fit has the variance $\sigma^2$. A test error
    is bias² + variance + $\sigma^2$, and each term is averaged over the points.

    **The indicator.** Let $\Phi$ be the standard normal distribution function. The number
    $Z = \bar{y}\sqrt{n}$ is standard normal, so the plain indicator is 1 with the chance
    $q = \Phi(t\sqrt{n})$, and has the variance $q(1 - q)$. For large $n$ a resample's mean is
    nearly normal about $\bar{y}$, with variance $1/n$. So an endless bag gives nearly
    $\Phi(t\sqrt{n} - Z)$. At $t = 0$ that is uniform between 0 and 1, with variance 1/12."""
    labels = {
        "in-resample": ["Chance that a row is in a resample"],
        **{f"neighbour/weight{i}": [f"Weight of the {nth} row"] for i, nth in enumerate(RANKS, 1)},
        "indicator/shift=0/variance": ["Variance of the plain indicator at t = 0"],
        "indicator/member-at-threshold": ["Chance that a member says yes at t = 0"],
    }
    caption = "Exact values from the derivation, and their checks by simulation."
    yield wording.checks_table("exact", caption, ["Quantity"], labels, findings)


PARTS = _answer, _exercise, _neighbour, _trees, _indicator, _derivation
