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
        markdown_only: Whether to write only what a git host shows: ``report.md`` and its images.
        queue: For the commands, which start to draw the figures while their checks run.

    Returns:
        The path of ``index.html``, or of ``report.md`` if that is all.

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
    from bothways.reports import cells, latex, markdown, page
    from bothways.reports.outline import Outline

    report = Outline(results)
    with runner.shared_pool(jobs) as pool:
        images = (queue or FigureQueue(pool)).images(report.figures)
    files = {f"figures/{name}.png": image.png for name, image in images.items()}
    files["report.md"] = markdown.render(report, links=not markdown_only).encode()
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
