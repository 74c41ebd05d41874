"""The manual as a searchable site: ``make docs``."""

import sys
from importlib.metadata import version as installed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "bothways"
version = release = installed("bothways")
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "reference",
]
exclude_patterns = ["_build", "report"]

html_theme = "furo"
html_title = "bothways"
html_show_copyright = False

myst_heading_anchors = 4
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "exclude-members": "model_config, set_score_request"}
autosummary_generate = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
