"""Comparing whole laws, by counting the draws up to each of some fixed edges."""
