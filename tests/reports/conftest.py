from pathlib import Path

import pytest

from bothways import reports
from bothways.results.document import CheckRecord, Results
from bothways.results.sections import (
    Code,
    Figure,
    Heading,
    Panel,
    Section,
    Series,
    Strong,
    Table,
    Text,
)


@pytest.fixture(scope="session")
def stored():
    """A file of format 1 with every kind of block and series. Every release has to read it."""
    return Path(__file__).with_name("format-1.json")


@pytest.fixture(scope="session")
def sample(stored):
    return reports.read(stored)


@pytest.fixture(scope="session")
def sample_report(sample, tmp_path_factory):
    return reports.write(sample, tmp_path_factory.mktemp("sample")).parent


@pytest.fixture(scope="session")
def awkward_names():
    """Column names that are markup somewhere."""
    return [
        "<script>",
        "=1+1",
        "$x_1",
        "50% & up",
        "_hidden",
        r"$\frac{a$",
        "цена €",
        "价格",
        "a|b",
        "`tick`",
        "[link](x.html)",
        "*star* #1 ~{x}^",
        r"\input{x}",
        '"><img src=x onerror=alert(1)>',
        "{{ 7 * 7 }}",
    ]


@pytest.fixture(scope="session")
def awkward_report(awkward_names, tmp_path_factory):
    """A report with those names in every place that takes text."""
    names, joined = awkward_names, " ".join(awkward_names)
    series = [Series(role="fit", x=[0, 1], y=[0, n], label=name) for n, name in enumerate(names)]
    panel = Panel(title=names[0], x_label=names[2], y_label=names[3], series=series, x_ticks=names)
    rows = [[name, Code(code=name), Strong(strong=name)] for name in names]
    blocks = [
        Heading(title=joined),
        *(Text(spans=[name]) for name in names),
        Table(id="names", caption=joined, columns=names[:3], rows=rows),
        Figure(id="names", caption=joined, alt=joined, panels=[panel]),
    ]
    numbers = {"exact": 1, "estimate": 2, "se": 0.1, "low": 1.5, "high": 2.5, "tolerance": 0.1}
    checks = [
        CheckRecord(id=name, kind="statistical", draws=9, verdict="refuted", reason=name, **numbers)
        for name in names
    ]
    results = Results(
        title=joined,
        command=f"bothways select {joined}\n```\n<script>",
        seed=0,
        settings=dict(zip(names, names, strict=True)),
        versions={names[0]: names[0]},
        checks=checks,
        sections=[Section(id="awkward", title=joined, blocks=blocks)],
    )
    return reports.write(results, tmp_path_factory.mktemp("awkward")).parent


@pytest.fixture
def contents():
    """A function that maps every file below a folder to its bytes."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
