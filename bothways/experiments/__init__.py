"""Simulation studies: conditions × methods × replications, and the methods' performance.

A *fit* is one method applied to one replication's data. A *cell* is one method in one condition.

``experiment`` is the entry. ``conditions`` reads the design, and ``outputs`` reads what the methods
return. ``replications`` computes the fits of one condition, ``dry_run`` tries a few of them first,
``running`` shares out the rest, and ``store`` keeps them on disk. ``measures`` sums them up, and
``runs`` holds the result, which has its ``plots`` and its ``article``.
"""
