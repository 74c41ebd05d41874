"""Measurements of what a verdict promises. Run ``python -m evidence.verdicts``."""
