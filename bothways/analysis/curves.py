from bothways.analysis.selection import GRID as GRID  # MOVED
from bothways.analysis.selection import ROWS_FOR_WORKERS as ROWS_FOR_WORKERS  # MOVED
from bothways.analysis.selection import on_grid as on_grid  # MOVED
from bothways.analysis.selection import to_grid as to_grid  # MOVED
