from bothways.runner.workers import holding as holding  # MOVED
