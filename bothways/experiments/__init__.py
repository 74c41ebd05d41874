"""Simulation studies: conditions × methods × replications, and the methods' performance.

A *fit* is one method applied to one replication's data. A *cell* is one method in one condition. A
*chunk* is a cell's raw results in some of its replications.

``experiment`` is the entry, and the work goes through these modules in turn.

1. ``conditions`` reads the design.
2. ``replications`` makes the chunks of one condition, and ``outputs`` reads and judges them.
3. ``dry_run`` tries a few fits first, ``running`` shares out the rest, and ``store`` keeps them.
4. ``measures`` defines what is measured, and ``summaries`` gives each measure its error.
5. ``runs`` holds the result, which has its ``tables``, ``plots`` and ``article``.

``solving`` searches along a factor, ``draws`` gives one measure to a check, and ``ranges`` checks a
formula in every condition. ``frames`` makes a run of estimates that come from elsewhere.
"""
