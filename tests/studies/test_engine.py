import math
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import bothways as bw
from bothways import check_over
from bothways.runner.stores import Store
from bothways.studies import Claim, Identity, Measurement, Settings, Study, Table, text
from bothways.studies.engine import Engine, StudyRun


def uniform(rng, n):
    return rng.random(n)


def run(*calls, article=None, seed=0, **options):
    study = Study("s", "S", lambda settings, rng: calls, article=article)
    return Engine(1, **options).run([StudyRun(study, Settings(), seed)])


def verdicts(outcome):
    return {record.id: record.verdict for record in outcome.checks}


def test_a_claim_passes_on_only_the_options_that_it_was_given():
    seen = []

    def check(*arguments, rng, **options):
        seen.append((arguments, options))
        return bw.check_identity(1, 1)

    run(Claim("a", exact=2, draw=uniform, atol=1, scale=3, check=check))
    assert seen == [((2, uniform), {"atol": 1})]


def test_a_claim_that_could_not_be_called_is_refused_at_once():
    with pytest.raises(TypeError, match="a cannot be called"):
        Claim("a", 0.5)
    with pytest.raises(ValueError, match=r"2 name.* for 3"):
        Claim(["a", "b"], [1, 2, 3], uniform)


def test_one_name_serves_for_several_components():
    outcome = run(Identity("a", [1, 2], [1, 3]))
    assert list(verdicts(outcome).values()) == ["verified", "refuted"]
    assert all(id.startswith("s/a/") for id in verdicts(outcome))


def test_stored_draws_are_judged_afresh_on_resuming_only_if_they_changed(tmp_path, capsys):
    def resumed(rows):
        coins = Measurement("coins", lambda rng: rng.random(4000) < 0.3)
        chance = Claim("chance", 0.3, coins, check=bw.check_probability, atol=0.05)
        store = Store(tmp_path / "work")
        outcome = run(Claim("mean", 0.5, rows, atol=0.05), chance, store=store, resume=True)
        assert [record.draws for record in outcome.checks] == [len(rows), 4000]
        return list(verdicts(outcome).values()), capsys.readouterr().err.split()[1]

    rows = np.random.default_rng(0).random(3000)
    assert resumed(rows) == (["verified", "verified"], "0")
    assert resumed(rows) == (["verified", "verified"], "3")
    # Only rows that a printed array would leave out.
    rows[3:-3] **= 2
    assert resumed(rows) == (["refuted", "verified"], "2")


def test_a_measurement_is_taken_once_for_the_claims_and_the_article():
    taken = []
    curve = Measurement("curve", lambda size, rng: taken.append(1) or rng.random(size), 3)
    total = Measurement("total", lambda values: values.sort() or values.sum(), curve)
    outcome = run(
        Identity("sum", total, Measurement("again", lambda values: sum(values), values=curve)),
        article=lambda settings, rng, found: [text("{n}", n=found.measured["curve"].size)],
    )
    assert taken == [1]
    assert verdicts(outcome) == {"s/sum": "verified"}
    assert outcome.sections[0].blocks == [text("3")]


def test_a_measurement_may_not_draw_from_the_rng_of_the_claims():
    study = Study("s", "S", lambda settings, rng: [Measurement("a", lambda: rng.random())])
    with pytest.raises(ValueError, match="parameter named rng"):
        Engine(1).run([StudyRun(study, Settings(), 0)])


def test_an_error_in_one_part_leaves_the_others():
    broken = Measurement("broken", lambda: {}["key"])
    outcome = run(
        Claim("raises", 0.5, lambda rng, n: 1 / 0, atol=0.1),
        Identity("waits", 1, broken),
        Measurement("odd", lambda: {1}),
        Identity("fine", 1, 1),
    )
    assert verdicts(outcome) == {"s/raises": "raised", "s/waits": "raised", "s/fine": "verified"}
    errors = {failure.id: failure.error for failure in outcome.failures}
    assert "test_engine.py): ZeroDivisionError" in errors["s/raises"]
    assert "KeyError" in errors["s/broken"]
    assert "needs broken" in errors["s/waits"]
    assert "A set cannot be stored" in errors["s/odd"]
    assert not any(failure.internal for failure in outcome.failures)


def test_an_article_that_raises_leaves_its_checks():
    outcome = run(Identity("fine", 1, 1), article=lambda *_: [][0])
    assert verdicts(outcome) == {"s/fine": "verified"}
    assert [(failure.id, failure.part) for failure in outcome.failures] == [("s", "article")]


@pytest.mark.parametrize(
    ("fault", "internal"),
    [
        (lambda: bw.Estimate(*np.ones((4, 2)))[5], True),
        (lambda: bw.Estimate.student(np.ones(2), np.ones(3), 5), True),
        (lambda: np.ones(2)[5], False),
        (lambda: bw.check(1, lambda rng: 1, atol=1), False),
        (lambda: bw.check(1, uniform, atol=-1), False),
    ],
)
def test_a_fault_inside_bothways_is_told_from_the_users(fault, internal):
    (failure,) = run(Measurement("a", fault), Identity("fine", 1, 1)).failures
    assert failure.internal is internal


def test_without_checks_an_article_still_reads_its_records():
    def article(settings, rng, checks):
        mean = checks["mean"]
        yield text("{a} {b:.2f} {c:.2f}", a=mean.exact, b=mean.estimate, c=mean.low)
        rows = [[checks["pair/0"].estimate, checks.measured["m"]]]
        yield Table(id="t", caption="", columns=["a", "b"], rows=rows)

    never = lambda rng, n: 1 / 0  # noqa: E731
    calls = Claim("mean", 0.5, never, atol=1), Claim("pair", [1, 2], never), Measurement("m", 7)
    outcome = run(*calls, article=article, checking=False)
    assert set(verdicts(outcome).values()) == {"not checked"}
    assert math.isnan(outcome.checks[0].estimate)
    paragraph, table = outcome.sections[0].blocks
    assert (paragraph.spans, table.rows) == (["0.5 – –"], [[None, 7]])


def test_resuming_repeats_only_the_work_whose_inputs_changed(tmp_path):
    log, data = tmp_path / "log", str(tmp_path / "data")

    def logged(name, *values, rng):
        with log.open("a") as file:
            file.write(name)
        return sum(values) + rng.random() + (float(Path(data).read_text()) if name == "c" else 0)

    def repeated(first=1, seed=0, resume=True):
        log.write_text("")
        a = Measurement("a", logged, "a", first)
        calls = Measurement("b", logged, "b", a), Measurement("c", logged, "c")
        outcome = run(*calls, seed=seed, store=Store(tmp_path / "work"), resume=resume)
        assert outcome.findings["s"].measured == run(*calls, seed=seed).findings["s"].measured
        return "".join(sorted(log.read_text()[:-3]))

    Path(data).write_text("1")
    assert repeated() == "abc"
    assert repeated() == ""
    assert repeated(resume=False) == "abc"
    assert repeated(first=2) == "ab"
    assert repeated(first=2, seed=1) == "abc"
    Path(data).write_text("2")
    assert "c" in repeated(first=2, seed=1)


def test_a_store_of_0_2_0_opens_and_its_verdicts_are_reached_again(tmp_path, capsys):
    released = Path(__file__).with_name("released")
    store = Store(Path(shutil.copy(released / "work.sqlite", tmp_path)))
    assert store.names("die") == ["measurement rolls", "claim mean"]
    runs = [StudyRun(runpy.run_path(str(released / "study.py"))["study"], Settings(), 0)]
    fresh = Engine(1).run(runs)
    for reused in (0, 2):
        resumed = Engine(1, store, resume=True).run(runs)
        assert f"Reusing {reused} finished" in capsys.readouterr().err
        assert resumed.checks[0].estimate == fresh.checks[0].estimate
        assert list(resumed.findings["die"].measured["rolls"]) == list(
            fresh.findings["die"].measured["rolls"]
        )


@pytest.mark.parametrize(
    ("name", "sizes", "ids"),
    [("top", [2], ["top/n=2"]), ("top", [2, 3], ["top/n=2", "top/n=3"]), (["two"], [2], ["two"])],
)
def test_a_range_has_a_record_for_each_condition(name, sizes, ids):
    def largest(rng, size, n):
        return rng.random((size, n)).max(axis=1)

    options = {"check": check_over, "atol": 0.1, "bounds": (0, 1)}
    claim = Claim(name, lambda n: n / (n + 1), largest, {"n": sizes}, **options)
    records = StudyRun(Study("s", "S", lambda *_: [claim]), Settings(), 0).judge(claim)
    assert [(r.id, r.verdict) for r in records] == [(f"s/{id}", "verified") for id in ids]
