# ruff: noqa
# fmt: off
from bothways.theory.smoother import SMOOTHERS as SMOOTHERS  # MOVED
from bothways.theory.smoother import is_linear as is_linear  # MOVED
from bothways.theory.smoother import smoother_of as smoother_of  # MOVED
