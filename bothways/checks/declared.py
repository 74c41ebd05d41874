# ruff: noqa
# fmt: off
from bothways.checks.intervals import DeclaredRange as DeclaredRange  # MOVED
from bothways.checks.intervals import DeclaredVariance as DeclaredVariance  # MOVED
