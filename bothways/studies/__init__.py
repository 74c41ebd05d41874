"""Studies: claims checked both ways, with settings and an article."""

from bothways.results.sections import Figure, Formula, Heading, Panel, Series, Table, text
from bothways.studies.study import Claim, Findings, Identity, Measurement, Settings, Study

__all__ = [
    "Claim",
    "Figure",
    "Findings",
    "Formula",
    "Heading",
    "Identity",
    "Measurement",
    "Panel",
    "Series",
    "Settings",
    "Study",
    "Table",
    "text",
]
