from bothways import Verdict, reports
from bothways.results.sections import Heading, Section, Table, text


def test_tables_whose_names_coincide_each_keep_a_file(sample, tmp_path):
    ids = [("a-b", "c"), ("a", "b-c"), ("a", "b-c-2")]
    sections = [
        Section(
            id=section, title="", blocks=[Table(id=table, caption="", columns=["n"], rows=[[n]])]
        )
        for n, (section, table) in enumerate(ids)
    ]
    reports.write(sample.model_copy(update={"checks": [], "sections": sections}), tmp_path)
    assert {path.read_text().split()[1] for path in tmp_path.glob("tables/*.csv")} == set("012")


def answering(id, answer):
    blocks = [Heading(title="The answer"), text(answer), Heading(title="The method"), text("How.")]
    return Section(id=id, title=f"About {id}", blocks=blocks)


def read_in_order(results, folder, *landmarks):
    reports.write(results, folder)
    for name in ("index.html", "report.md"):
        whole = (folder / name).read_text("utf-8")
        assert sorted(landmarks, key=whole[max(whole.find("<header"), 0) :].index) == [*landmarks]


def test_a_lone_answer_comes_first_unless_a_check_speaks_against_it(sample, tmp_path):
    (holds,) = [c for c in sample.checks if c.kind == "identity"]
    sections = [
        answering("sample", "**Choose the line.**"),
        Section(id="d", title="Data", blocks=[]),
    ]
    results = sample.model_copy(update={"checks": [holds], "sections": sections})
    read_in_order(results, tmp_path, "Choose the line.", "The one check is verified", "How.")
    doubt = holds.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "reason": "Unclear."})
    results = results.model_copy(update={"checks": [doubt]})
    read_in_order(results, tmp_path, "is inconclusive", "Unclear.", "Choose the line.", "How.")


def test_several_answers_are_listed_before_any_article(sample, tmp_path):
    sections = [answering("a", "**It rises**, at first."), answering("b", "**It falls.**")]
    results = sample.model_copy(update={"checks": [], "sections": sections})
    read_in_order(results, tmp_path, "It rises.", "It falls.", "at first")
