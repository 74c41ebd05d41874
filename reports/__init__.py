"""Results as a page, Markdown, tables and figures. Nothing here computes a statistic."""

from bothways.reports.folder import prepare, read
from bothways.reports.writing import write

__all__ = ["prepare", "read", "write"]
