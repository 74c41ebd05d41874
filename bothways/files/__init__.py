"""Users' files: the one place that reads them.

``grids`` splits a file into cells, ``tables`` finds the header and the rows of data, ``columns``
gives the cells their meaning, and ``datasets`` picks the columns and rows that a command uses.
"""

from bothways.files.columns import Column
from bothways.files.datasets import Dataset, load
from bothways.files.sources import Roles, Source

__all__ = ["Column", "Dataset", "Roles", "Source", "load"]
