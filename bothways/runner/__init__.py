"""Seeds, workers, progress and stored work. A seed gives one result for any number of workers.

Importing this package, and running one job, needs nothing but NumPy.
"""

# ruff: noqa: F401
from bothways.runner.pool import Pool, cluster, feed, shared_pool
from bothways.runner.streams import Seed, Stream
from bothways.runner.workers import chunk_sizes, one_thread, progress, run, watching
