# ruff: noqa
# fmt: off
from bothways.checks.reasons import CHANCES as CHANCES  # MOVED
from bothways.checks.reasons import affordable as affordable  # MOVED
from bothways.checks.reasons import budget as budget  # MOVED
from bothways.checks.reasons import false_failure as false_failure  # MOVED
from bothways.checks.reasons import needed as needed  # MOVED
from bothways.checks.reasons import to_settle as to_settle  # MOVED
