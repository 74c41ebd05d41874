from bothways.runner.serialization import decode as decode  # MOVED
from bothways.runner.serialization import encode as encode  # MOVED
