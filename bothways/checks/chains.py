"""Markov chains as independent draws: one mean from each of many chains."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bothways import inputs
from bothways.checks import independence, labels
from bothways.checks.draws import Draw, as_numbers, marked
from bothways.checks.quantity import COSTLY_DRAWS


def chains(
    run: Callable[[Generator, int], Any], *, length: int, burn_in: int | None = None
) -> Draw:
    """Make a draw function whose draws are the means of independent Markov chains.

    A check of it raises ``ValueError`` if the chains' first halves differ from their second, which
    means that the burn-in is too short.

    Args:
        run: ``run(rng, length)`` returns one chain's states, or any functions of them, in order
            along its first axis.
        length: The states in each chain, the burn-in included.
        burn_in: How many of the first states to leave out. The default is half of them.

    Returns:
        A function ``draw(rng, n)`` for ``check`` or ``assert_agrees``.

    Notes:
        Comparing the halves cannot show that a chain is stuck in one mode, nor a bias of the
        burn-in that is below about seven standard errors.

    Example:
        >>> import bothways as bw
        >>> from scipy.signal import lfilter
        >>> def squares(rng, length):
        ...     return lfilter([0.8], [1, -0.6], rng.normal(size=length)) ** 2
        >>> draw = bw.chains(squares, length=300, burn_in=50)
        >>> print(bw.check(1, draw, rtol=0.05, rng=0).verdict)
        verified
    """
    inputs.require_function("run", run, "rng, length")
    length = inputs.whole("length", length, least=4 if burn_in is None else 2)
    skipped = length // 2 if burn_in is None else burn_in
    skipped = inputs.whole("burn_in (length includes it)", skipped, least=0, most=length - 2)
    half = (length - skipped) // 2

    def draw(rng: Generator, n: int) -> Any:
        means, halves = [], []
        axes: labels.Axes = ()
        for _ in range(n):
            result = run(rng, length)
            if not labels.columns(result) and np.shape(result)[:1] != (length,):
                raise ValueError(
                    f"run(rng, {length}) must return {length} states along its first axis, but "
                    f"returned shape {np.shape(result)}."
                )
            axes = axes or labels.columns(result)
            states = labels.arranged(result, as_numbers(result, length), axes)[skipped:]
            means.append(states.mean(axis=0))
            halves.append([states[:half].mean(axis=0), states[-half:].mean(axis=0)])
        independence.report_halves(*np.reshape(halves, (n, 2, -1)).swapaxes(0, 1))
        return dict(zip(axes[0], np.transpose(means), strict=True)) if axes else np.array(means)

    return marked(draw, horizon=COSTLY_DRAWS, independent=True)
