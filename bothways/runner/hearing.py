from bothways.runner.warnings import recorded_warnings as warnings_heard  # noqa: F401  # MOVED
