# ruff: noqa
# fmt: off
from bothways.checks.intervals import MIN_EFFECTIVE_DRAWS as GUARD  # MOVED
from bothways.checks.intervals import Asymptotic as Asymptotic  # MOVED
from bothways.checks.intervals import Binomial as Binomial  # MOVED
from bothways.checks.intervals import Rule as Rule  # MOVED
from bothways.checks.intervals import TermSummary as Tally  # MOVED
from bothways.checks.intervals import bernstein as bernstein  # MOVED
from bothways.checks.intervals import counts_for as counts_for  # MOVED
from bothways.checks.intervals import effective_draws as effective_draws  # MOVED
from bothways.checks.intervals import skew_corrected as skew_corrected  # MOVED
from bothways.checks.intervals import unit_for as unit_for  # MOVED
