from bothways.runner.streams import Substreams as Substreams  # MOVED
