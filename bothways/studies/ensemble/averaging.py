# ruff: noqa
# fmt: off
from bothways.studies.ensemble import MEMBER as MEMBER  # MOVED
