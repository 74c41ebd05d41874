"""From results to the files of a report."""

import os
import re
from pathlib import Path

from bothways import runner
from bothways.reports import folder
from bothways.reports.images import FigureQueue
from bothways.results.document import Results


def write(
    results: Results,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    markdown_only: bool = False,
    queue: FigureQueue | None = None,
) -> Path:
    """Write a report. An earlier one in the folder is replaced only once this one is complete.

    Args:
        results: The checks and articles.
        out: The folder. It is made if need be, and files of your own in it are never replaced.
        jobs: The number of processes that draw the figures, or −1 for every core.
        markdown_only: Whether to write only what a git host shows: ``report.md``, its images
            and ``tables/checks.csv``.
        queue: For the commands, which start to draw the figures while their checks run.

    Returns:
        The path of ``index.html``, or of ``report.md`` if that is all.

    Notes:
        **Your files are safe.** A file belongs to bothways if it matches its digest in
        ``.bothways.sha256``. Such a file is replaced, or removed if the new report has none like
        it. Ctrl-C or a failed write leaves one whole report. ``prepare`` raises, and a command
        stops before any work, if the folder has your own ``index.html``, ``report.md`` or
        ``results.json``, a report's file that you edited or that is the input, or a link named
        ``tables`` or ``figures``. If a file of yours has the name of a new table or figure, or
        another run's ``results.json`` lacks its digest, the new report goes to a subfolder, which
        the error names.

        **Your text stays text.** Column names, labels and test names are never read as markup.

        - HTML and Markdown are escaped. The page allows only its own script, and no network
          request.
        - In CSV, text that starts with ``=``, ``+``, ``-`` or ``@`` gets a leading apostrophe. A
          file that is not all ASCII starts with a byte order mark, for Excel.
        - In LaTeX, Greek letters, accents and common symbols become commands. Other scripts print
          as code points, like ``[U+4EF7]``, under pdfLaTeX, while XeLaTeX and LuaLaTeX get the
          characters.
        - A figure uses any installed font that has a character, and otherwise shows its code point.

        **The page.** It follows the reader's dark mode, and is tested in Chromium and Firefox. On a
        phone a figure's panels stack, and a table that is too wide shows each row as a card. A
        printed page has every row of every table, and the lists of checks that are unfolded. With
        scripts turned off it has no filter and no PNG links, wide tables scroll sideways, and a
        download of over 20 kB of text comes as a ``.gz`` file.

        **The figures.** A PNG has 200 dpi, and a PDF has embedded TrueType fonts. A series of over
        2,000 points is an image inside the PDF. The same results give the same bytes, for the same
        libraries and fonts, and your ``matplotlibrc`` has no effect.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from bothways import reports
        >>> from bothways.results.document import Results
        >>> results = Results(title="Nothing yet", command="python study.py", seed=0)
        >>> with TemporaryDirectory() as folder:
        ...     reports.write(results, folder).name
        'index.html'
    """
    # These are slow to load, and ``prepare`` has to answer at once.
    from bothways.reports import cells, latex, markdown, page, verdicts
    from bothways.reports.outline import Outline

    report = Outline(results)
    with runner.shared_pool(jobs) as pool:
        images = (queue or FigureQueue(pool)).images(report.figures)
    files = {f"figures/{name}.png": image.png for name, image in images.items()}
    files["report.md"] = markdown.render(report, links=not markdown_only).encode()
    if results.checks:
        files["tables/checks.csv"] = cells.as_csv(verdicts.check_table(results.checks))
    if not markdown_only:
        files["results.json"] = as_json(results).encode()
        files |= {f"figures/{name}.pdf": image.pdf for name, image in images.items()}
        for name, table in report.tables.items():
            files[f"tables/{name}.csv"] = cells.as_csv(table)
            if table.shown:
                files[f"tables/{name}.tex"] = latex.render(table, name).encode()
        files["index.html"] = page.render(report, images, files).encode()
    folder.replace(Path(out), files)
    return Path(out, "report.md" if markdown_only else "index.html")


def as_json(results: Results) -> str:
    """The text of ``results.json``: indented, but with each run of numbers on one line."""
    indented = results.model_dump_json(indent=1)
    return re.sub(r"\n +(?=[-\d]|null)|(?<=[\dl])\n +(?=])", "", indented) + "\n"
