"""The ensemble study on small data sets: its splits, its answer and its checks."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bothways import sims
from bothways.studies import Claim
from bothways.studies.engine import StudyRun
from bothways.studies.ensemble import Data, EnsembleSettings, Split, study_on
from tests.studies.test_articles import QUICK, Article, written


def sample(rows=120, copies=1, features=2):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, features))
    y, groups = x.sum(axis=1) + rng.normal(size=rows), np.tile(np.arange(rows), copies)
    return Data(x[groups], y[groups], "y", "a sample", groups)


def least_squares(x, y, at):
    coef = np.linalg.lstsq(np.c_[np.ones(len(x)), x], y, rcond=None)[0]
    return coef[0] + at @ coef[1:]


def test_the_ensemble_is_compared_row_by_row_with_one_fit_to_all_the_training_rows():
    article = Article(study_on(sample(), 0.5), EnsembleSettings(members=4))
    (call,) = (call for call in article.run.calls() if call.name == "curve")
    split = call.function.__self__
    subsets = split.members.subsets(split.stream.child("curve", 4).generator(), 4)
    members = np.array([least_squares(split.x[s], split.y[s], split.test_x) for s in subsets])
    together = (split.test_y - members.mean(axis=0)) ** 2
    whole = (split.test_y - least_squares(split.x, split.y, split.test_x)) ** 2
    low, high = stats.ttest_rel(together, whole).confidence_interval()
    answer = article.prose.replace("−", "-")
    assert f"is {together.mean():.5g}, against {whole.mean():.5g}" in answer
    assert (
        f"is {np.mean(together - whole):.2g}, with a 95% interval from {low:.2g} to {high:.2g}"
        in answer
    )
    assert low < 0 < high
    assert "not reliably better or worse" in answer
    member = np.mean((split.test_y - members) ** 2)
    last = article.block("table", "curve").rows[-1]
    assert last == pytest.approx([4, member, together.mean(), members.var(axis=0).mean()])


def test_an_ensemble_of_fits_to_few_rows_is_said_to_do_worse():
    article = Article(study_on(sample(2000, features=10), 0.01), EnsembleSettings(members=2))
    assert "does worse than one fit" in article.answer


def test_a_lead_that_one_wild_row_gives_is_not_called_a_win():
    data = sample(2000)
    data.x[:, 1][7] = 60  # A slip of the pen, which some members are spared.
    article = Article(study_on(data, 0.5), EnsembleSettings(members=20))
    rows = article.block("table", "splits").rows
    assert sum(row[2] == "the ensemble" for row in rows) > len(rows) / 2
    assert "is not reliably better or worse" in article.answer


def test_the_most_influential_row_is_the_one_whose_removal_moves_the_fit_most():
    data = sample(40)
    lone = replace(data, x=np.c_[data.x, np.arange(40) == 3])
    for each in (data, lone):
        split = Split(each, EnsembleSettings(members=2), np.random.default_rng(0), 0.8)
        x, y = split.x[:, :2], split.y
        others = ~(split.x[:, 2:] > 0.5).any(axis=1)
        x, y, rows = x[others], y[others], np.flatnonzero(others)
        fits = [least_squares(np.delete(x, i, 0), np.delete(y, i), x) for i in range(len(y))]
        moved = ((fits - least_squares(x, y, x)) ** 2).sum(axis=1)
        assert split.most_influential() == rows[moved.argmax()]


def test_copied_rows_stay_on_one_side_and_do_not_narrow_the_interval():
    def split(copies):
        rng = np.random.default_rng(0)
        return Split(sample(copies=copies), EnsembleSettings(members=3), rng, 0.8)

    once, copied = split(1), split(5)
    assert not set(copied.y) & set(copied.test_y)
    assert len(copied.test_y) == 5 * len(once.test_y)
    assert copied.mean(copied.test_y).se == pytest.approx(stats.sem(once.test_y))


def test_the_abalone_figures_are_reproduced(reference):
    known = json.loads((reference / "fits.json").read_text())["abalone"]
    expected = [known[key] for key in ("rows", "train_mse", "loo_mse", "largest_leverage")]
    rows = written("ensemble", QUICK["ensemble"]).block("table", "abalone").rows
    assert rows == [pytest.approx(expected, rel=1e-10)]


@pytest.mark.parametrize(
    ("feature", "usual", "said"),
    [
        ("degree: 3. Some College", 0, "whose degree is “3. Some College” as in 5% of the rows,"),
        ("degree: none", 1, "whose degree is not “none” as in 5% of the rows,"),
        ("smoker", 0, "whose smoker is 1 where the median is 0,"),
        ("dose: mg", 2, "whose dose: mg is -1 where the median is 2,"),
    ],
)
def test_an_influential_rows_category_is_named_and_not_given_as_a_number(feature, usual, said):
    data = sample(200, features=1)
    rare = np.arange(200) < 10
    # The rare rows have high leverage and large residuals, so one of them is the most influential.
    x, y = np.c_[data.x, np.where(rare, 1 - usual, usual)], data.y * np.where(rare, 50, 1)
    data = replace(data, x=x, y=y, features=["age", feature])
    assert said in Article(study_on(data, 0.8), EnsembleSettings(members=2)).prose


def small_ensemble(level=0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    data = Data(x + level, x @ [1, 2] + rng.normal(size=200), "y", "a sample")
    return StudyRun(study_on(data, 0.8), EnsembleSettings(members=6, checked=(2,)), seed=0)


def verdicts_on_the_members(run):
    measured, verdicts = {}, {}
    for call in run.calls():
        if not isinstance(call, Claim):
            measured[call.name] = run.measure(call, measured)
        elif "fixed-subsets/bias2" not in call.names:
            verdicts |= {r.id.split("/", 1)[1]: r.verdict for r in run.judge(call, measured)}
    return verdicts


@pytest.mark.parametrize("level", [0, 1e11])
def test_the_ensembles_answer_is_verified_by_refits(level):
    assert set(verdicts_on_the_members(small_ensemble(level)).values()) == {"verified"}


@pytest.mark.slow
def test_members_that_are_pure_noise_pass_no_check_of_theirs(monkeypatch):
    def noise(self, rng, members):
        return rng.normal(size=(members, len(self.at)))

    monkeypatch.setattr(sims.Subsampling, "predictions", noise)
    verdicts = verdicts_on_the_members(small_ensemble())
    assert [name for name in verdicts if verdicts[name] == "verified"] == ["answer/whole-mse"]
    assert verdicts["answer/ensemble-mse"] == verdicts["ambiguity-identity"] == "refuted"
