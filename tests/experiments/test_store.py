"""Finished work is never lost, and never reused once it is wrong."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways import runner
from bothways.experiments import running, store
from bothways.experiments.replications import Replicator
from bothways.experiments.store import FILE
from tests.runner.modules import users_modules

SOURCE = """
import os
import numpy as np
import bothways as bw

SETTINGS = {"cap": 3.0}

def capped(x):
    return np.minimum(x, SETTINGS["cap"])

def generate(rng, n):
    return rng.normal(size=n)

def mean(x):
    shift = getattr(np, "bw_shift", 0) * (len(x) == 9)
    return capped(x).mean() + shift + (x[0] > float(os.getenv("BW_CUT", 9)))

experiment = bw.Experiment(generate, {"mean": mean, "median": np.median}, {"n": [4, 9]}, 0)
"""


def defined(source=SOURCE):
    """As in a notebook."""
    scope = {"__name__": "notebook"}
    exec(source, scope)
    return scope["experiment"]


@pytest.fixture
def rerun(tmp_path):
    """Run with the store, see that the numbers are right, and give the fits that were computed."""

    def run(experiment, replications=100, rng=0):
        heard = []
        with runner.watching(lambda *news: heard.append(news)):
            stored = experiment.run(replications, rng=rng, store=tmp_path / "store")
        assert_frame_equal(
            stored.estimates, experiment.run(replications, rng=stored.seed).estimates
        )
        fits = [total - done for label, done, total in heard if label == "Fits"]
        return max(fits, default=0), " ".join(stored.notes)

    return run


def test_only_what_was_added_is_run(rerun):
    assert rerun(defined()) == (400, "")
    assert rerun(defined()) == (0, "400 of the 400 fits were found in the store.")
    assert rerun(defined(), 60)[0] == 0
    assert rerun(defined(), 130)[0] == 120
    assert rerun(defined(SOURCE.replace("[4, 9]", "[2, 4, 9]")))[0] == 200
    added = "\n\n# Moved down.\ndef size(x):\n    return x.size\n" + SOURCE
    assert rerun(defined(added.replace('{"mean"', '{"size": size, "mean"')))[0] == 200
    assert rerun(defined(SOURCE.replace("}, 0)", "}, 7)")))[0] == 0


def test_batches_go_on_from_the_middle_of_one(rerun):
    methods = {"it": lambda x, rng: x + rng.random(len(x))}
    experiment = bw.Experiment(lambda rng, size: rng.random(size), methods, truth=0, batched=True)
    assert [rerun(experiment, count)[0] for count in (1300, 2500, 2500)] == [1300, 1200, 0]


@pytest.mark.parametrize(
    ("old", "new", "fits", "named"),
    [
        ("capped(x).mean()", "capped(x).max()", 200, "(method mean)"),
        ("np.minimum", "np.fmin", 200, "(capped)"),
        ("3.0", "2.9", 200, "(SETTINGS)"),
        ("rng.normal", "rng.laplace", 400, "(generate)"),
    ],
)
def test_an_edit_reruns_the_cells_that_it_affects_and_says_so(rerun, old, new, fits, named):
    rerun(defined())
    done, told = rerun(defined(SOURCE.replace(old, new)))
    assert (done, named in told) == (fits, True)
    assert rerun(defined())[0] == 0


def test_a_change_that_no_digest_sees_is_found_by_recomputing(rerun, monkeypatch):
    rerun(defined())
    monkeypatch.setattr(np, "bw_shift", 1e-6, raising=False)
    done, told = rerun(defined())
    assert (done, "'mean' no longer gives its stored numbers" in told) == (200, True)
    assert rerun(defined())[0] == 0


def test_an_edit_to_a_helper_in_another_module_is_seen(rerun, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = SOURCE.replace("    return capped(x)", "    import caps\n    return caps.capped(x)")
    done = []
    for cap, other in ((9, 1), (9, 1), (9, 22), (88, 22)):
        code = f"CAP = {cap}\nOTHER = {other}\ndef capped(x):\n    return x.clip(None, CAP)\n"
        (tmp_path / "caps.py").write_text(code)
        done.append(rerun(defined(source))[0])
        del sys.modules["caps"]
    assert done == [400, 0, 200, 200]


HELPERS = """
import dataclasses, functools, types, typing

def far(x):
    return x > 8.0

class Pair(typing.NamedTuple):
    test: object

@dataclasses.dataclass(slots=True)
class Slotted:
    test: object

class Lazy:
    @functools.cached_property
    def test(self):
        return far

@functools.singledispatch
def dispatched(x):
    raise TypeError

dispatched.register(float, lambda x: far(x))
NESTED, PAIRS = {"tests": {"far": far}}, [("far", far)]
OBJECTS, PAIR, SLOTTED = [types.SimpleNamespace(test=far)], Pair(far), Slotted(far)
"""


@pytest.mark.parametrize("imported", [True, False], ids=["in a module", "in the script"])
@pytest.mark.parametrize(
    "call",
    [
        "NESTED['tests']['far']",
        "PAIRS[0][1]",
        "OBJECTS[0].test",
        "PAIR.test",
        "SLOTTED.test",
        "Lazy().test",
        "dispatched",
        "getattr(helpers, 'f' + 'ar'[::1])",
    ],
)
def test_an_edit_that_shows_in_no_sample_is_seen_however_it_is_reached(
    rerun, tmp_path, call, imported
):
    def experiment(helpers):
        script, used = helpers, call.replace("getattr(helpers, ", "globals().get(")
        if imported:
            write("bw_helpers", helpers)
            script, used = "import bw_helpers as helpers\nfrom bw_helpers import *\n", call
        scope = {"__name__": "notebook"}
        exec(f"{script}\nmethod = lambda x: {used}(x)", scope)
        return bw.Experiment(lambda rng: rng.normal(), {"it": scope["method"]}, truth=0)

    with users_modules(tmp_path) as write:
        versions = (HELPERS, HELPERS, HELPERS.replace("8.0", "7.0"))
        assert [rerun(experiment(each), 20)[0] for each in versions] == [20, 0, 20]


def test_a_modules_value_counts_only_if_the_code_can_read_it(rerun, tmp_path):
    with users_modules(tmp_path) as write:
        config = write("bw_config", "CAP, STARTED = 8, 0")
        methods = {"it": lambda x: min(x, config.CAP)}
        experiment, done = bw.Experiment(lambda rng: rng.normal(), methods, truth=0), []
        for cap, started in ((8, 0), (8, 1), (7, 1)):
            config.CAP, config.STARTED = cap, started
            done.append(rerun(experiment, 20)[0])
    assert done == [20, 0, 20]


def test_a_modules_file_counts_entire(rerun, tmp_path):
    done = []
    with users_modules(tmp_path) as write:
        for unnamed in (1, 1, 2):
            helpers = write("bw_helpers", f"UNNAMED = {unnamed}\ndef same(x): return x")
            experiment = bw.Experiment(lambda rng: rng.normal(), {"it": helpers.same}, truth=0)
            done.append(rerun(experiment, 20)[0])
    assert done == [20, 0, 20]


def test_an_environment_variable_that_the_code_names_counts(rerun, monkeypatch):
    rerun(defined())
    monkeypatch.setenv("BW_CUT", "8")
    assert rerun(defined())[0] == 200


def test_what_a_fitted_model_has_learnt_counts(rerun):
    from sklearn.tree import DecisionTreeRegressor

    model, done = DecisionTreeRegressor(random_state=0), []
    experiment = bw.Experiment(
        lambda rng: model.predict([[rng.random()]])[0], {"it": float}, truth=0
    )
    for rare in (5, 5, 6):
        model.fit([[0], [0.9], [1.09]], [0, 1, rare])
        done.append(rerun(experiment, 20)[0])
    assert done == [20, 0, 20]


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("kept_open", [False, True])
def test_a_change_to_a_database_is_seen(rerun, tmp_path, journal, kept_open):
    def cap():
        with closing(sqlite3.connect(f"file:{tmp_path}/data?mode=ro", uri=True)) as own:
            return own.execute("SELECT cap FROM caps").fetchone()[0]

    def cap_from_outside():
        return database.execute("SELECT cap FROM caps").fetchone()[0]

    read = cap_from_outside if kept_open else cap
    experiment = bw.Experiment(lambda rng: min(rng.normal(), read()), {"it": float}, truth=0)
    with closing(sqlite3.connect(tmp_path / "data")) as database:
        database.executescript(
            f"PRAGMA journal_mode = {journal}; CREATE TABLE caps AS SELECT 8 cap"
        )
        assert [rerun(experiment, 20)[0] for _ in range(2)] == [20, 0]
        database.executescript("UPDATE caps SET cap = 7")
        assert rerun(experiment, 20)[0] == 20


def test_a_named_file_counts_though_python_never_opens_it_unless_it_is_text(rerun, tmp_path):
    data, log, done = tmp_path / "data.bin", tmp_path / "log.txt", []
    methods = {"it": lambda x: min(x, data.stat().st_size + log.stat().st_size)}
    experiment = bw.Experiment(lambda rng: rng.normal(), methods, truth=0)
    for size, lines in ((8, 1), (8, 2), (9, 2)):
        data.write_bytes(bytes(size))
        log.write_text("\n" * lines)
        done.append(rerun(experiment, 20)[0])
    assert done == [20, 0, 20]


RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Run on the store that 0.2.0 wrote, and give the replications computed for each method."""
    shutil.copy(RELEASED / FILE, tmp_path)
    computed, run = {}, Replicator.run

    def counted(replicator, *arguments):
        chunks = run(replicator, *arguments)
        for name, chunk in chunks.items():
            computed.setdefault(name, set()).update(chunk.rows.tolist())
        return chunks

    def resumed(name="single", critical="1.96", count=1200):
        scope = {"__name__": "notebook"}
        exec((RELEASED / "experiment.py").read_text().replace("= 1.96", f"= {critical}"), scope)
        computed.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Replicator, "run", counted)
            stored = scope[name].run(count, rng=0, store=tmp_path)
        assert_frame_equal(stored.estimates, scope[name].run(count, rng=0).estimates)
        return {name: len(rows) for name, rows in computed.items()}, " ".join(stored.notes)

    return resumed


@pytest.mark.slow
def test_the_fits_that_0_2_0_finished_are_reused_and_its_failures_are_run_again(released):
    computed, told = released()
    firsts = bw.Experiment(lambda rng, n: rng.normal(), {"it": float}, {"n": 4}, 0).run(1200, rng=0)
    failed = sum((firsts.estimates.estimate > cut).sum() for cut in (2.5, 1.5))
    assert told == f"{3600 - failed:,} of the 3,600 fits were found in the store."
    assert all(300 <= count < 400 for count in computed.values())
    assert max(released()[0].values()) < 20
    assert re.fullmatch(r"1,1[89]\d of the 1,200 fits were found in.*", released("batched")[1])
    assert released("batched")[1] == "1,200 of the 1,200 fits were found in the store."
    # From now on the fingerprints see an edit that no sample would.
    assert released(critical="1.960001")[0]["z"] == 1200


@pytest.mark.slow
@pytest.mark.parametrize(("critical", "reused"), [("1.645", True), ("1.8", False)])
def test_the_work_of_0_2_0_is_reused_only_for_code_that_gives_it(released, critical, reused):
    computed, told = released(critical=critical)
    assert (computed["z"] < 400, "'z' no longer gives" not in told) == (reused, reused)


def test_an_edit_to_a_file_that_the_work_reads_is_seen(rerun, tmp_path):
    path = tmp_path / "cap.txt"
    source = SOURCE.replace(
        'SETTINGS["cap"]', f"float(__import__('pathlib').Path({str(path)!r}).read_text())"
    )
    path.write_text("9")
    assert [rerun(defined(source), 20)[0] for _ in range(2)] == [80, 0]
    path.write_text("8")
    done, told = rerun(defined(source), 20)
    assert (done, "a file that it reads has changed" in told) == (80, True)
    assert rerun(defined(source), 20)[0] == 0


def test_an_edit_to_a_conditions_function_reruns_that_condition(rerun):
    def experiment(cap):
        links = {"same": lambda x: x, "capped": lambda x: min(x, cap)}
        return bw.Experiment(
            lambda rng, link: link(rng.random()), {"it": float}, {"link": links}, 0
        )

    assert [rerun(experiment(cap))[0] for cap in (2, 2, 3)] == [200, 0, 100]


def test_a_new_keyword_is_an_edit_even_if_it_seldom_matters(rerun):
    def experiment(**options):
        method = partial(lambda x, cap=9: min(x, cap), **options)
        return bw.Experiment(lambda rng: rng.random(), {"it": method}, truth=0)

    assert [rerun(each)[0] for each in (experiment(), experiment(cap=0.99))] == [100, 100]


def test_another_experiment_or_seed_gets_its_own_numbers_and_loses_none(rerun):
    other = bw.Experiment(lambda rng, n: rng.random(n), {"mean": np.mean}, {"n": [4, 9]}, 0)
    runs = [(defined(), 0), (other, 0), (defined(), 1)]
    assert [rerun(each, rng=rng)[0] for each, rng in runs * 2] == [400, 200, 400, 0, 0, 0]


def test_a_run_with_no_seed_goes_on_from_its_store(rerun):
    assert [rerun(defined(), rng=None)[0] for _ in range(2)] == [400, 0]


def test_a_cache_a_counter_and_a_time_do_not_lose_an_interrupted_run(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "TASK_SECONDS", 1e-9)
    calls, cache = [], {}

    def method(x):
        calls.append(cache.setdefault(len(x), 0))
        if len(calls) == 80:
            raise KeyboardInterrupt
        return {"estimate": x.mean(), "seconds": time.perf_counter()}

    experiment = bw.Experiment(lambda rng: rng.random(3), {"it": method}, truth=0)
    with pytest.raises(KeyboardInterrupt):
        experiment.run(100, rng=0, store=tmp_path)
    resumed = experiment.run(100, rng=0, store=tmp_path)
    assert resumed.notes[-1] == "77 of the 100 fits were found in the store."
    assert resumed.estimates.estimate.equals(experiment.run(100, rng=0).estimates.estimate)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.05, 0.6, 0.95])
def test_a_truncated_store_loses_only_what_was_cut_off(rerun, tmp_path, share):
    source = SOURCE.replace("[4, 9]", "range(1, 21)")
    rerun(defined(source))
    file = tmp_path / "store" / FILE
    os.truncate(file, int(share * file.stat().st_size))
    assert 0 < rerun(defined(source))[0] <= 4000 * (1.3 - share)
    assert rerun(defined(source))[0] == 0


def test_a_file_is_not_a_store(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(OSError, match="must be a folder"):
        defined().run(5, store=tmp_path / "notes")


@pytest.mark.slow
def test_laws_estimators_and_classes_have_the_same_digests_in_another_process(tmp_path):
    script = """
        import dataclasses, functools, typing
        import pandas as pd
        import pydantic
        from scipy import stats
        from scipy.stats import norm
        from sklearn.linear_model import Ridge
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.pipeline import make_pipeline
        import bothways as bw

        LAW, MODEL, POOL = stats.t(5), make_pipeline(Ridge(2)), pd.DataFrame({"a": ["x", "y"]})

        FOREST = RandomForestRegressor(2, random_state=0).fit([[0], [1], [2]], [0, 1, 2])

        class Options(pydantic.BaseModel):
            size: int = 5

        class Pair(typing.NamedTuple):
            first: int = 1

        @functools.cache
        def cutoff(n):
            return norm.isf(1 / n) * len(POOL) * ("a" in {"a", "b", "c"})

        @dataclasses.dataclass
        class Fit:
            scale: float
            def __call__(self, x):
                return MODEL.fit(x[:, None], x)[-1].coef_[0] * self.scale * cutoff(len(x))

        def generate(rng, law, model):
            assert FOREST.n_estimators > Pair().first
            return LAW.rvs(Options().size, random_state=rng) + law.rvs(random_state=rng)

        conditions = {"law": [stats.expon(2)], "model": {"ridge": Ridge(3)}}
        experiment = bw.Experiment(generate, {"fit": Fit(2)}, conditions, 0)
        for _ in range(2):
            print(experiment.run(5, rng=0, store="store").notes)
    """
    printed = []
    for above in ("", "\n\nADDED = 1\n"):
        (tmp_path / "study.py").write_text(above + textwrap.dedent(script))
        printed.append(subprocess.check_output([sys.executable, "study.py"], cwd=tmp_path))
    found = b"['5 of the 5 fits were found in the store.']"
    assert b"".join(printed).splitlines() == [b"[]", found, found, found]


def test_a_chunk_too_large_for_one_record_is_stored_in_several(rerun, monkeypatch):
    monkeypatch.setattr(store, "RECORD_NUMBERS", 7)
    assert [rerun(defined(), count)[0] for count in (30, 30, 31)] == [120, 0, 4]
