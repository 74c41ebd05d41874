"""A Sphinx extension that writes the reference from the code, and links the manual's names to it.

No name is listed by hand. Each comes from the ``__all__`` of a public module, and a name of
``bothways`` itself goes to the page of the package that defines it. The pages are written to
``generated/``, which git ignores.
"""

import inspect
import shutil
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from docutils import nodes
from sphinx.util.nodes import make_refnode
from typer.main import get_command
from typer.testing import CliRunner

from bothways.cli import app as command_line


@dataclass(frozen=True)
class Area:
    """A page of the reference: the public names of ``module`` that these ``packages`` define."""

    title: str
    about: str
    module: str = "bothways"
    packages: tuple[str, ...] = ()
    closing: str = ""


PLUGIN = """
The pytest plugin
-----------------

.. automodule:: bothways.testing.plugin
   :no-members:
"""

AREAS = {
    "checks": Area("Checks", "Verdicts on claims about random draws.", packages=("checks",)),
    "testing": Area(
        "Assertions", "Each check as an assertion for tests.", "bothways.testing", closing=PLUGIN
    ),
    "experiments": Area(
        "Experiments", "Simulation studies and their measures.", packages=("experiments",)
    ),
    "models": Area("Problems and models", "Designs, noises and models.", packages=("spec",)),
    "data": Area(
        "Fits and comparisons", "Models fitted, swept and compared.", packages=("analysis", "files")
    ),
    "results": Area(
        "Results, figures and clusters",
        "What all the other areas share.",
        packages=("results", "reports", "runner"),
    ),
    "theory": Area("Closed forms", "Exact answers.", "bothways.theory"),
    "sims": Area("Simulation", "Monte Carlo estimates from real fits.", "bothways.sims"),
    "draws": Area("Draw functions", "A fit's quantities, ready to check.", "bothways.sims.draws"),
    "strategies": Area("Strategies", "Regression problems for Hypothesis.", "bothways.strategies"),
    "studies": Area("Studies", "What a study of your own is made of.", "bothways.studies"),
    "reports": Area("Report files", "Writing and reading a report.", "bothways.reports"),
}


def members(area):
    """The area's objects by name: functions first, then classes, then constants."""
    module = import_module(area.module)
    found = {name: getattr(module, name) for name in module.__all__}
    found = {
        name: thing
        for name, thing in found.items()
        if not inspect.ismodule(thing)
        and (not area.packages or thing.__module__.split(".")[1] in area.packages)
    }
    order = ["function", "class", "data"]
    return dict(sorted(found.items(), key=lambda item: (order.index(_kind(item[1])), item[0])))


def _kind(thing):
    return "class" if inspect.isclass(thing) else "function" if callable(thing) else "data"


def area_page(area):
    """A table of the area's names with their first sentences, and then each one's entry."""
    found = members(area)
    lines = [area.title, "=" * len(area.title), "", f"{area.about} Import them from"]
    lines += [f"``{area.module}``.", "", f".. currentmodule:: {area.module}", ""]
    lines += [".. autosummary::", "   :nosignatures:", ""]
    lines += [f"   {name}" for name, thing in found.items() if callable(thing)]
    lines += [f"\n.. auto{_kind(thing)}:: {name}" for name, thing in found.items()]
    return "\n".join([*lines, area.closing])


def contents():
    """The table of areas that ``api.md`` includes."""
    rows = [
        f"| [{area.title}](generated/{page}.rst) | `{area.module}` | {area.about} |"
        for page, area in AREAS.items()
    ]
    table = ["| area | module | what it holds |", "| --- | --- | --- |", *rows, ""]
    return "\n".join(
        [*table, "```{toctree}", ":hidden:", *map("generated/{}".format, AREAS), "```"]
    )


def commands():
    """Each command's help, which ``commands.md`` includes."""
    sections = []
    for name in get_command(command_line).commands:
        shown = CliRunner().invoke(command_line, [name, "--help"], prog_name="bothways")
        sections.append(f"## bothways {name}\n\n```text\n{shown.output}```\n")
    return "\n".join(sections)


def write_pages(app):
    folder = Path(app.srcdir, "generated")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    files = {f"{page}.rst": area_page(area) for page, area in AREAS.items()}
    for name, text in (files | {"areas.txt": contents(), "commands.txt": commands()}).items():
        (folder / name).write_text(text, encoding="utf-8")


def link_names(app, tree, page):
    """Make code such as ``bw.check`` or ``sims.decompose`` a link to its entry.

    So the pages stay plain Markdown, which reads as well on a git host. A bare word in lower case,
    such as ``fit``, is as likely to be a parameter, and is left alone.
    """
    entries = app.env.domains["py"].objects
    for code in list(tree.findall(nodes.literal)):
        text = code.astext()
        if isinstance(code.parent, nodes.reference) or (text.isalpha() and text.islower()):
            continue
        names = [
            f"{module}.{text.removeprefix('bw.')}" for module in ("bothways", "bothways.testing")
        ]
        if entry := next((entries[name] for name in names if name in entries), None):
            link = make_refnode(app.builder, page, entry.docname, entry.node_id, code.deepcopy())
            code.replace_self(link)


def keep_bars(app, what, name, thing, options, lines):
    """Bars in a docstring mean an absolute value, and not a substitution."""
    lines[:] = [line if ">>>" in line else line.replace("|", r"\|") for line in lines]


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", keep_bars)
    app.connect("doctree-resolved", link_names)
