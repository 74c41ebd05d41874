# ruff: noqa
# fmt: off
from bothways.checks.quantity import CALLS_PER_LOOK as CALLS_PER_LOOK  # MOVED
from bothways.checks.quantity import COSTLY_DRAWS as COSTLY_DRAWS  # MOVED
from bothways.checks.quantity import DRAWS_LIMIT as DRAWS_LIMIT  # MOVED
from bothways.checks.quantity import FALSE_REFUTATION as FALSE_REFUTATION  # MOVED
from bothways.checks.quantity import FALSE_VERIFICATION as FALSE_VERIFICATION  # MOVED
from bothways.checks.quantity import HORIZON as HORIZON  # MOVED
from bothways.checks.quantity import HORIZON_RARITY as HORIZON_RARITY  # MOVED
from bothways.checks.quantity import MAX_DRAWS as MAX_DRAWS  # MOVED
from bothways.checks.quantity import MIN_DRAWS as MIN_DRAWS  # MOVED
from bothways.checks.quantity import SEARCH_NUMBERS as SEARCH_NUMBERS  # MOVED
from bothways.checks.quantity import Schedule as Schedule  # MOVED
from bothways.checks.quantity import doubling as doubling  # MOVED
from bothways.checks.quantity import horizon_of as first_look  # MOVED
from bothways.checks.quantity import with_horizon as starting_at  # MOVED
