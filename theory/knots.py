# ruff: noqa
# fmt: off
from bothways.theory.bases import place as place  # MOVED
