"""The ``bothways`` command: arguments in, exit status out."""

from bothways.cli.app import main

__all__ = ["main"]
