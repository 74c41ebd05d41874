# ruff: noqa
# MOVED: this package holds only a forwarder.
