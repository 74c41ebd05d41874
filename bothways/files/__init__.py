"""Reading a user's file, and the four commands that answer a question about it.

A file is read in five steps, each in a module:

- ``grids`` splits it into cells of text.
- ``tables`` finds the header and the rows of data.
- ``cells`` reads each cell as a number, with either decimal mark.
- ``columns`` decides whether a column holds numbers, dates or labels.
- ``datasets`` picks the columns and rows that a command uses. ``estimates`` does so for the
  results of a simulation study.

``select``, ``ridge`` and ``decompose`` each call ``analysis`` for an answer, which their
``article`` words. ``ensemble`` runs the built-in study. ``request`` holds what the four share.
"""
