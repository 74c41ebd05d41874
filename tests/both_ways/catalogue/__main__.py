"""Rewrite the catalogue's table in the manual."""

from tests.both_ways.catalogue.table import PAGE, refreshed

PAGE.write_text(refreshed(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
