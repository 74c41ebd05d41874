# ruff: noqa
# fmt: off
from bothways.cli.options import as_typed as as_typed  # MOVED
from bothways.cli.options import option as option  # MOVED
from bothways.cli.options import reading as reading  # MOVED
from bothways.cli.options import source_of as source_of  # MOVED
