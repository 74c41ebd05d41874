import pytest

from bothways.files import Roles, Source, load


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
        roles = Roles(y, tuple(x), tuple(drop), group)
        return load(Source(path, **options), roles, least_rows=2, labels=labels)

    return read
