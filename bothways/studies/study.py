# ruff: noqa
# fmt: off
from bothways.studies import Call as Call  # MOVED
from bothways.studies import Claim as Claim  # MOVED
from bothways.studies import Findings as Findings  # MOVED
from bothways.studies import Identity as Identity  # MOVED
from bothways.studies import Measurement as Measurement  # MOVED
from bothways.studies import Settings as Settings  # MOVED
from bothways.studies import Study as Study  # MOVED
