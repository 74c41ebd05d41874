"""Every closed form of ``theory``, paired with its Hypothesis strategy and its other way.

The tests in ``test_catalogue.py`` and the table in ``docs/formulas.md`` both come from
``CATALOGUE``. To add a closed form, write an ``entry`` in the module for its subject, and then run
``python -m tests.both_ways.catalogue`` to rewrite the table.
"""

from tests.both_ways.catalogue import (
    coefficients,
    decompositions,
    ensembles,
    error_estimates,
    inference,
    pieces,
    ridge,
    shrinkage,
    smoothers,
)
from tests.both_ways.catalogue.entries import Entry

SUBJECTS = (
    smoothers,
    decompositions,
    coefficients,
    error_estimates,
    ridge,
    shrinkage,
    pieces,
    ensembles,
    inference,
)

CATALOGUE = [each for part in SUBJECTS for each in vars(part).values() if isinstance(each, Entry)]
