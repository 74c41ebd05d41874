from bothways.runner.streams import Seed as Seed  # MOVED
from bothways.runner.streams import Stream as Stream  # MOVED
