import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from bothways import reports
from bothways.cli import app
from bothways.files.datasets import load
from bothways.files.grids import Source
from bothways.files.wording import plain
from bothways.reports.images import FigureQueue
from bothways.testing import Refuted
from tests.files.commands import MODELS, sample


@pytest.fixture
def read(tmp_path):
    """Save text, bytes, or a workbook given as {sheet: rows}, and load it."""

    def read(content, y="y", x=(), *, drop=(), group=None, labels=False, **options):
        path = tmp_path / ("data.xlsx" if isinstance(content, dict) else "data.csv")
        if isinstance(content, dict):
            book = pytest.importorskip("openpyxl").Workbook()
            book.remove(book.active)
            for name, rows in content.items():
                sheet = book.create_sheet(name)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(Source(path, **options), y, x, drop, group, least_rows=2, labels=labels)

    return read


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Run a command in a folder that holds data.csv and own_models.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    sample().to_csv("data.csv", index=False)
    Path("own_models.py").write_text(MODELS)
    return lambda command: CliRunner().invoke(app, [*shlex.split(command), "--jobs", "1"])


@pytest.fixture
def run(invoke, monkeypatch):
    """The same without drawing the report, which would take most of the time."""

    def run(command, status=0):
        written = []
        monkeypatch.setattr(reports, "write", lambda results, *_, **__: written.append(results))
        monkeypatch.setattr(FigureQueue, "start", lambda *_: None)
        ran = invoke(command)
        if written and not status:
            for check in written[0].checks:
                if check.verdict == "refuted":
                    raise Refuted(f"{check.id}: {check.reason}")
        assert ran.exit_code == status, ran.output or ran.exception
        results = written[0] if written else None
        blocks = [b for section in results.sections for b in section.blocks] if results else []
        tables = {block.id: block.rows for block in blocks if block.type == "table"}
        prose = " ".join(plain(block) for block in blocks if block.type == "text")
        said = " ".join(ran.output.split())
        return SimpleNamespace(results=results, tables=tables, said=said, prose=prose)

    return run
