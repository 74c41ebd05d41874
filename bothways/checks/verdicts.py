# ruff: noqa
# fmt: off
from bothways.checks.reasons import LISTED as LISTED  # MOVED
from bothways.checks.reasons import final as final  # MOVED
from bothways.checks.reasons import joined as joined  # MOVED
from bothways.checks.reasons import refuted as refuted  # MOVED
