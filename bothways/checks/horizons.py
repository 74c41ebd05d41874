# ruff: noqa
# fmt: off
from bothways.checks.sampling import ADVICE_SECONDS as ADVICE_SECONDS  # MOVED
from bothways.checks.sampling import MAX_SECONDS as MAX_SECONDS  # MOVED
from bothways.checks.sampling import MEASURABLE_SECONDS as MEASURABLE_SECONDS  # MOVED
from bothways.checks.sampling import Search as Search  # MOVED
from bothways.checks.sampling import rarity as rarity  # MOVED
from bothways.checks.sampling import require_affordable as require_affordable  # MOVED
from bothways.checks.sampling import slow_searches as slow_searches  # MOVED
