"""Seeds, chunks, workers and progress. A seed gives one result for any number of workers."""

from bothways.runner.clusters import cluster
from bothways.runner.streams import Seed, Stream
from bothways.runner.workers import chunk_sizes, one_thread, run, watching

__all__ = ["Seed", "Stream", "chunk_sizes", "cluster", "one_thread", "run", "watching"]
