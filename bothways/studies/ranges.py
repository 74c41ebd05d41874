from bothways.studies.catalogue import allowed_values as allowed  # noqa: F401  # MOVED
