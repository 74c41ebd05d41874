"""The study of intervals for a proportion, at several settings."""

import pytest

from bothways.studies.catalogue import load_built_in
from bothways.studies.engine import Engine, StudyRun
from tests.studies.test_articles import written


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        (
            "",
            "40.0% of the time|Wilson's comes nearest|from 15 to 25|of 0.9193|14% longer",
            "equally",
        ),
        ("n=40 p=0.5", "91.9% of the time|Clopper–Pearson's come equally", "average|its lowest"),
        ("n=2 p=0.005 level=0.5", "covers the proportion 0.0%|for no count", "95%"),
        ("n=3 p=0.5 level=0.8", "holds  p  for k = 1 and 2", "95%"),
    ],
)
def test_the_answer_follows_the_settings(changes, said, unsaid):
    prose = " ".join(written("intervals", changes).prose.split())
    assert [words for words in said.split("|") if " ".join(words.split()) not in prose] == []
    assert [words for words in unsaid.split("|") if words in prose] == []


def test_the_experiments_tables_scatter_about_the_exact_values():
    article = written("intervals", "level=0.8")
    for id in ("coverage", "width"):
        rows = article.block("table", id).rows
        for exact, simulated in zip(rows[::2], rows[1::2], strict=True):
            for value, found in zip(exact[3:], simulated[3:], strict=True):
                assert abs(found.value - value) < 4.5 * found.se


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"n": "2,2000", "p": "0.005", "level": 0.999}, {"n": "7", "p": "0.995", "level": 0.5}],
)
def test_every_check_is_verified_at_the_ends_of_the_settings(settings):
    study = load_built_in("intervals")
    checks = Engine(jobs=1).run([StudyRun(study, study.settings(**settings), 0)]).checks
    assert [f"{check.id}: {check.reason}" for check in checks if check.verdict != "verified"] == []
