"""Independent random streams, each found by its name and never by the order of use.

This is why a seed gives one result for any number of workers. The numbers that a stream gives must
never change, since stored experiments are extended from them.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from bothways import inputs


@dataclass(frozen=True)
class Stream:
    """A seed and a path below it. Streams with different paths are independent."""

    seed: int
    path: tuple[int | str, ...] = ()

    @classmethod
    def of(cls, rng: "Seed") -> "Stream":
        """The stream for a user's ``rng``: a seed, a ``Generator``, or None for fresh entropy."""
        if isinstance(rng, Stream):
            return rng
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
            return cls(int(np.random.default_rng(rng).integers(2**63)))
        return cls(inputs.whole("rng (a seed, or else a NumPy Generator)", rng, least=0))

    def child(self, *keys: int | str) -> "Stream":
        named = (key if isinstance(key, str) else int(key) for key in keys)
        return Stream(self.seed, (*self.path, *named))

    def generator(self) -> np.random.Generator:
        """A generator at the start of this stream."""
        digest = hashlib.blake2b(repr((self.seed, self.path)).encode(), digest_size=16).digest()
        return np.random.default_rng(int.from_bytes(digest))


Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | Stream | None


class Substreams(ISpawnableSeedSequence):
    """One generator that moves between the numbered parts of a stream, one for each replication.

    Moving costs much less than making a new generator. Philox makes its numbers by enciphering
    a counter of four 64-bit words (Salmon, Moraes, Dror and Shaw 2011, "Parallel random numbers: as
    easy as 1, 2, 3"). The top word is here the part's number, so the parts never overlap.

    This object is also the generator's seed sequence. So what a user's ``rng.spawn`` gives depends
    on the part's number alone, and not on the replications that ran before it.
    """

    def __init__(self, stream: Stream) -> None:
        self._entropy = stream.generator().integers(2**32, size=4).tolist()
        self.n_children_spawned = 0
        self._bits = np.random.Philox(self)  # type: ignore[arg-type]
        self._rng = np.random.Generator(self._bits)
        # A state is set faster from lists than from arrays.
        self._counter = [0] * 4
        state = {"key": self._bits.state["state"]["key"].tolist(), "counter": self._counter}
        self._start: Any = {**self._bits.state, "state": state, "buffer": [0] * 4}

    def at(self, number: int) -> np.random.Generator:
        """The generator, moved to the start of a part."""
        self._counter[3], self.n_children_spawned = number, 0
        self._bits.state = self._start
        return self._rng

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.random.SeedSequence(self._entropy).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        parent = np.random.SeedSequence(
            self._entropy, spawn_key=[self._counter[3]], n_children_spawned=self.n_children_spawned
        )
        self.n_children_spawned += n_children
        return parent.spawn(n_children)
