"""Studies: claims checked both ways, with settings and an article. One module each."""

from bothways.results.sections import Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies.study import Checks, Claim, Identity, Settings, Study

__all__ = [
    "Checks",
    "Claim",
    "Figure",
    "Formula",
    "Heading",
    "Identity",
    "Panel",
    "Series",
    "Settings",
    "Study",
    "Table",
    "text",
]
