"""An experiment against the loop that it replaces, against SimDesign, and on two workers."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy.special import stdtr

import bothways as bw
from evidence.experiments import solve

SINGLY, BATCHED = "mean and median, a replication", "two t-tests, a replication"
GRID, MEASURED = "1,000 conditions, a replication", "every measure in 1,000 conditions"
RESUMED, OWN = "a stored run resumed, a replication", "a measure of one's own"
WORKERS = "an experiment of a minute"
SOLVING = {False: "the n for 80% power", True: "the n for 80% power, batched"}
SEARCHES = 8

SIMDESIGN = """
suppressMessages(library(SimDesign))
generate <- function(condition, fixed_objects) rnorm(45)
analyses <- list(
    centres = function(condition, dat, fixed_objects) c(mean = mean(dat), median = median(dat)),
    tests = function(condition, dat, fixed_objects) c(
        student = t.test(dat[1:25], dat[26:45], var.equal = TRUE)$p.value,
        welch = t.test(dat[1:25], dat[26:45])$p.value))
summarise <- function(condition, results, fixed_objects) colMeans(results)
solved <- function(seed) {
    set.seed(seed)
    SimSolve(createDesign(n = NA), interval = c(10, 500), b = 0.8,
        generate = function(condition, fixed_objects)
            list(rnorm(condition$n, 0.5), rnorm(condition$n)),
        analyse = function(condition, dat, fixed_objects)
            t.test(dat[[1]], dat[[2]], var.equal = TRUE)$p.value,
        summarise = function(condition, results, fixed_objects) EDR(results, alpha = 0.05),
        verbose = FALSE, save = FALSE)$n
}
simulated <- function(analysis, replications)
    runSimulation(createDesign(n = 45), replications, generate, analyses[[analysis]], summarise,
                  verbose = FALSE, save = FALSE)$REPLICATIONS
orders <- file("stdin", "r")
cat("ready\\n")
while (length(order <- scan(orders, "", nlines = 1, quiet = TRUE))) {
    number <- as.integer(order[2])
    cat(if (order[1] == "solve") solved(number) else simulated(order[1], number), "\\n")
    flush(stdout())
}
"""


@pytest.fixture
def count(benchmark):
    """The replications for a timed run, or a few to see that the benchmark works."""
    return lambda timed_count: 200 if benchmark.disabled else timed_count


def centres(generate=lambda rng: rng.normal(size=45)):
    return bw.Experiment(generate, {"mean": np.mean, "median": np.median}, truth=0)


def test_one_replication_at_a_time(timed, count):
    n = count(20_000)
    table = timed(lambda: centres().run(n, rng=0).performance(), work=SINGLY, units=n)
    assert set(table.used) == {n}


def test_the_bare_loop(timed, count):
    def loop():
        rng, rows = np.random.default_rng(0), []
        for _ in range(n):
            x = rng.normal(size=45)
            rows.append((np.mean(x), np.median(x)))
        return np.mean(rows, axis=0)

    n = count(20_000)
    assert timed(loop, work=SINGLY, by="a bare loop", units=n, target=0.5).shape == (2,)


def samples(rng, size):
    return rng.normal(size=(size, 25)), rng.normal(size=(size, 20))


def t_test(data, equal):
    (m, n), (u, v) = (x.shape[1] for x in data), (x.var(axis=1, ddof=1) for x in data)
    if equal:
        df, variance = m + n - 2, ((m - 1) * u + (n - 1) * v) / (m + n - 2) * (1 / m + 1 / n)
    else:
        variance = u / m + v / n
        df = variance**2 / ((u / m) ** 2 / (m - 1) + (v / n) ** 2 / (n - 1))
    difference = data[0].mean(axis=1) - data[1].mean(axis=1)
    return {"p": 2 * stdtr(df, -np.abs(difference) / np.sqrt(variance))}


def test_in_batches(timed, count):
    tests = {"student": lambda d: t_test(d, True), "welch": lambda d: t_test(d, False)}
    experiment, n = bw.Experiment(samples, tests, batched=True), count(200_000)
    table = timed(lambda: experiment.run(n, rng=0).performance(), work=BATCHED, units=n)
    assert set(table.used) == {n}


def test_bare_numpy(timed, count):
    def bare():
        """In batches that fit the cache, which is faster than all at once."""
        rng = np.random.default_rng(0)
        batches = (samples(rng, min(n, 1000)) for _ in range(-(-n // 1000)))
        p = np.hstack([[t_test(data, equal)["p"] for equal in (True, False)] for data in batches])
        return (p <= 0.05).mean(axis=1)

    n = count(200_000)
    assert timed(bare, work=BATCHED, by="bare NumPy", units=n, target=0.667).shape == (2,)


def sample(rng, size, n, mu):
    return rng.normal(mu, 1, (size, n))


def mean(x):
    return {"estimate": x.mean(axis=1), "se": x.std(axis=1, ddof=1) / x.shape[1] ** 0.5}


@pytest.fixture
def grid(benchmark):
    conditions = {"n": range(5, 55, 5), "mu": range(1, 2 if benchmark.disabled else 101)}
    return bw.Experiment(sample, {"mean": mean}, conditions, lambda mu: mu, batched=True)


@pytest.mark.parametrize("baseline", [False, True])
def test_many_conditions(timed, grid, baseline):
    def loop():
        rng = np.random.default_rng(0)
        return [mean(sample(rng, 1000, **condition)) for condition in grid.conditions]

    labels = {"by": "a bare loop", "target": 0.5} if baseline else {}
    call, count = loop if baseline else lambda: grid.run(1000, rng=0).cells, len(grid.conditions)
    assert len(timed(call, work=GRID, units=1000 * count, **labels)) == count


@pytest.mark.parametrize("baseline", [False, True])
def test_measuring_many_conditions(timed, grid, baseline):
    def with_pandas():
        """The same means, with the plain standard error of each and no interval."""
        error, se = fits.estimate - fits.mu, fits.se
        terms = {"bias": error, "mse": error**2, "size": error.abs(), "model_se": se**2}
        terms |= {"coverage": error.abs() < 1.96 * se, "rejection": fits.estimate.abs() > 1.96 * se}
        cells = fits[["n", "mu"]].assign(**terms, width=3.92 * se).groupby(["n", "mu"])
        return cells.agg(["mean", "sem"]).join(cells[["bias", "size"]].agg(["median", "std"]))

    run = grid.run(1000, rng=0)
    fits, labels = run.estimates, {"by": "pandas", "target": 0.5} if baseline else {}
    table = timed(with_pandas if baseline else run.performance, work=MEASURED, **labels)
    assert len(table) == len(run.cells) * (1 if baseline else 14)


@pytest.mark.parametrize("stored", [True, False])
def test_resuming(timed, count, tmp_path, stored):
    n, store = count(20_000), tmp_path if stored else None
    centres().run(n, rng=0, store=store)
    labels = {} if stored else {"by": "running it again", "target": 10}
    run = timed(lambda: centres().run(n, rng=0, store=store), work=RESUMED, units=n, **labels)
    assert len(run.notes) == stored


@pytest.mark.parametrize("baseline", [False, True])
def test_a_measure_of_ones_own(timed, count, baseline):
    def worst(fits):
        return fits["estimate"].max()

    def with_pandas():
        return np.std([worst(fits.sample(frac=1, replace=True)) for _ in range(count(1000))])

    def ours():
        return run.performance(measure="worst", measures={"worst": worst}).se[0]

    run = bw.Experiment(sample, {"mean": mean}, {"n": 9, "mu": 0}, 0, batched=True).run(2000, rng=0)
    fits, labels = run.estimates, {"by": "DataFrame.sample", "target": 1} if baseline else {}
    assert timed(with_pandas if baseline else ours, work=OWN, **labels) > 0


@pytest.fixture(scope="module")
def simdesign(tmp_path_factory):
    """One R process, so that its start is not timed."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    script = tmp_path_factory.mktemp("simdesign") / "serve.R"
    script.write_text(SIMDESIGN)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["Rscript", script], cwd=script.parent, **pipes) as r:
        if not r.stdout.readline():
            pytest.skip("R has no SimDesign")

        def run(order, number):
            print(order, number, file=r.stdin, flush=True)
            return float(r.stdout.readline())

        yield run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("analysis", "work", "target"), [("centres", SINGLY, 4), ("tests", BATCHED, 50)]
)
def test_simdesign(timed, count, simdesign, analysis, work, target):
    n = count(5000)
    labels = {"work": work, "by": "SimDesign", "units": n, "target": target}
    assert timed(lambda: simdesign(analysis, n), **labels) == n


@pytest.mark.parametrize("batched", [False, True])
def test_solving(timed, benchmark, batched):
    """The time of a search depends on its seed, so one call makes several."""

    def answers():
        return [experiment.solve("rejection", "t", 0.8, n=(10, 500), rng=s).value for s in seeds]

    experiment = bw.Experiment(solve.two_samples, {"t": solve.t_test}, {"n": 64}, batched=batched)
    seeds = range(1 if benchmark.disabled else SEARCHES)
    found = timed(answers, work=SOLVING[batched], units=len(seeds))
    assert found == pytest.approx([solve.T_TEST.root] * len(seeds), abs=3)


@pytest.mark.slow
@pytest.mark.parametrize(("batched", "target"), [(False, 3), (True, 50)])
def test_simsolve(benchmark, timing_pass, simdesign, batched, target):
    """SimDesign has no batches, so both rows time the same searches. They are timed once."""
    if timing_pass:
        pytest.skip("a minute is long enough")
    seeds = range(1 if benchmark.disabled else SEARCHES)
    benchmark.group = SOLVING[batched]
    benchmark.extra_info.update(by="SimDesign's SimSolve", units=len(seeds), target=target)
    found = benchmark.pedantic(lambda: [simdesign("solve", seed) for seed in seeds])
    assert found == pytest.approx([solve.T_TEST.root] * len(seeds), abs=3)


@pytest.mark.slow
@pytest.mark.parametrize(("jobs", "by", "target"), [(2, "bothways", None), (1, "one worker", 1.7)])
def test_two_workers(benchmark, timing_pass, count, tmp_path, jobs, by, target):
    """It is timed once, with a store and with the start of its workers."""
    if timing_pass:
        pytest.skip("a minute is long enough")
    experiment, n = centres(lambda rng: rng.normal(size=20_000)), count(100_000)
    benchmark.group = WORKERS
    benchmark.extra_info.update(by=by, units=1, target=target)
    run = benchmark.pedantic(lambda: experiment.run(n, rng=0, jobs=jobs, store=tmp_path))
    assert len(run.estimates) == 2 * n
