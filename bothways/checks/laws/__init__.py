"""Checks of whole laws, made by counting the draws up to each of some fixed points, the *edges*.

A count of independent draws is binomial whatever their law is, so both error rates are theorems.
The edges are fixed by a pilot run on a stream of its own, before any draw that decides. A check
passes through the modules in this order:

1. ``distributions`` and ``samplers`` hold the public functions, for a known law and an unknown one.
2. ``arguments`` reads the tolerance, the law and the draws as the user gave them.
3. ``values`` lists the law's atoms, and ``edges`` places the edges.
4. ``law`` counts the draws for the sequential loop, and returns a ``LawCheck``.
5. ``bounds`` turns the counts into bounds on the error, and ``support`` finds impossible draws.
6. ``messages`` says where a refuted law is wrong.
"""
