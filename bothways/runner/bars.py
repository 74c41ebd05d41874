from bothways.runner.workers import progress_bars as progress_bars  # MOVED
