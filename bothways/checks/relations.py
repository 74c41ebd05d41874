# ruff: noqa
# fmt: off
from bothways.checks.targets import AtLeast as AtLeast  # MOVED
from bothways.checks.targets import AtMost as AtMost  # MOVED
from bothways.checks.targets import Between as Between  # MOVED
from bothways.checks.targets import Bound as Bound  # MOVED
from bothways.checks.targets import axes as axes  # MOVED
from bothways.checks.targets import ends as ends  # MOVED
from bothways.checks.targets import require_within as require_within  # MOVED
