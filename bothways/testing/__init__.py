"""Assertions that a formula and a simulation agree, for any test suite.

The public names are listed in ``__init__.pyi``. Each loads on first use, because pytest imports
this package for its plugin in every suite.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
