"""Calling a user's ``draw`` chunk by chunk, and refusing draws that no rule could judge."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bothways import runner
from bothways.agreement.claims import Claim, Interval
from bothways.agreement.rules import Rule
from bothways.moments import Moments
from bothways.runner import Stream
from bothways.spec import inputs
from bothways.spec.inputs import Array, Matrix

Draw: TypeAlias = Callable[[np.random.Generator, int], ArrayLike]
"""``draw(rng, n)`` returns n independent draws, along the first axis."""

CHUNK_DRAWS = 2**14
CHUNK_NUMBERS = 2**20
LANES = 4
"""Chunks are dealt in turn to this many subtotals, and every look has at least as many chunks."""

CLUSTERING = 120
"""The lanes' means give a χ² on 3 degrees of freedom, which passes this once in 10²⁵."""

TELLING_DRAWS = 800
"""Honest chunks that vary and hold this many draws are all alike about once in 10⁹ at most."""


@dataclass(frozen=True)
class Chunk:
    """What one call of ``draw`` adds. A fingerprint is −1 where the draws are constant."""

    moments: Moments
    sums: Matrix
    fingerprints: NDArray[np.int64]
    used_rng: bool


@dataclass
class Sample:
    """The running totals of one stream of draws, in the claim's unit."""

    rule: Rule
    draw: Draw
    stream: Stream
    jobs: int | None
    label: str | None = None
    count: int = 0
    used_rng: bool = False
    moments: Moments = field(init=False)
    _sums: Matrix = field(init=False)
    _lanes: dict[int, Moments] = field(default_factory=dict)

    def extend(self, count: int) -> None:
        """Draw for every look up to ``count`` that has not had its draws."""
        for look in self.rule.looks:
            if self.count < look <= count:
                self._add(look)

    def interval(self, risk: float) -> Interval:
        """The rule's interval on the claimed quantities."""
        low, high = self.rule.interval(self.moments, self._sums, risk)
        rounding = 2 * np.spacing(np.abs(self.moments.mean))
        # A declared rule would judge constant draws, but not ones that took nothing from rng.
        rounding[(self.moments.sum2 == 0) & (not self.used_rng)] = np.inf
        return self.rule.claim.stated((low - rounding, high + rounding))

    def _add(self, look: int) -> None:
        claim = self.rule.claim
        sizes = _chunk_sizes(look - self.count, claim.size)
        work = partial(_chunk, self.rule, self.draw, self.stream, look)
        chunks = runner.run(work, list(enumerate(sizes)), jobs=self.jobs, label=self.label)
        for index, chunk in enumerate(chunks):
            if index == 0:
                repeated = chunk.fingerprints
            elif sizes[index] == sizes[0]:
                repeated = np.where(repeated == chunk.fingerprints, repeated, -1)
            self._merge(index % LANES, chunk)
        with np.errstate(over="ignore", invalid="ignore"):
            first, *others = self._lanes.values()
            self.moments = sum(others, first)
        claim.refuse(
            ~np.isfinite(self.moments.sum4),
            "The draws{where} spread over 10⁷⁰ tolerances or more, and their moments overflow. "
            "Check the simulation and the tolerance.",
        )
        if sizes[0] * sizes.count(sizes[0]) >= TELLING_DRAWS or not self.used_rng:
            claim.refuse(
                repeated >= 0,
                "draw returns the same numbers on every call{where}, so more calls add no "
                "evidence. Take all randomness from its rng argument, and set no seed inside it.",
            )
        between = self.moments.sum2 - sum(lane.sum2 for lane in self._lanes.values())
        claim.refuse(
            between > CLUSTERING * self.moments.variance + np.finfo(float).tiny,
            "The draws{where} differ far more between calls of draw than within one, so they are "
            "not independent. Draw everything that is random afresh for each of the n draws.",
        )

    def _merge(self, lane: int, chunk: Chunk) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            known = self._lanes.get(lane)
            self._lanes[lane] = known + chunk.moments if known else chunk.moments
            self._sums = self._sums + chunk.sums if self.count else chunk.sums
        self.count += chunk.moments.count
        self.used_rng |= chunk.used_rng


def drawn(draw: Draw, rng: np.random.Generator, n: int) -> Array:
    """``draw(rng, n)`` as n finite floats, or n arrays of them."""
    try:
        result = draw(rng, n)
    except Exception as error:
        error.add_note(f"Raised by draw(rng, {n}), so there is no verdict.")
        raise
    try:
        draws = inputs.finite(f"The result of draw(rng, {n})", result)
    except ValueError as error:
        cause = str(error).partition(";")[0]
        raise ValueError(
            f"{cause}. Every draw must be finite (not NaN), and none is dropped, as that would "
            "move the mean. Correct the simulation."
        ) from None
    if draws.shape[:1] != (n,):
        raise ValueError(
            f"draw(rng, {n}) must return {n} draws along its first axis, but returned shape "
            f"{draws.shape}. Wrap a function that makes a single draw in one_at_a_time."
        )
    return draws


def _chunk_sizes(draws: int, quantities: int) -> list[int]:
    """Chunks of one size, which can be compared; the last takes what is left over."""
    fewest = LANES + bool(draws % LANES)
    size = max(min(CHUNK_DRAWS, CHUNK_NUMBERS // quantities, draws // fewest), 2)
    return [size] * (draws // size - 1) + [size + draws % size]


def _chunk(rule: Rule, draw: Draw, stream: Stream, look: int, item: tuple[int, int]) -> Chunk:
    index, n = item
    rng = stream.child(look, index).generator()
    before = _position(rng)
    draws = _by_quantity(drawn(draw, rng, n), rule.claim)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.divide(draws, rule.claim.unit[:, None], order="C")
        varied = (scaled != scaled[:, :1]).any(axis=1)
        fingerprints = np.where(varied, [zlib.crc32(row.data) for row in scaled], -1)
        moments, sums = Moments.of(scaled.T), rule.sums(scaled, look)
    return Chunk(moments, sums, fingerprints, _position(rng) != before)


def _by_quantity(draws: Array, claim: Claim) -> Matrix:
    """Draws as (quantities, n). Nothing is broadcast, since that would hide a wrong shape."""
    n, shape = len(draws), draws.shape[1:]
    if shape != claim.shape and not {shape, claim.shape} <= {(), (1,)}:
        raise ValueError(
            f"draw(rng, {n}) must return shape {(n, *claim.shape)} to match expected, but returned "
            f"shape {draws.shape}. Give one expected value for each quantity."
        )
    return draws.reshape(n, -1).T


def _position(rng: np.random.Generator) -> object:
    """Something that changes when ``rng`` is drawn from or spawned from."""
    return rng.bit_generator.state, getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)
