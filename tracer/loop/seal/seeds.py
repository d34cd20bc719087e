"""Seeds a program's random generators, and knows whether it has drawn from them."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

GLOBAL: random.Random = vars(random)["_inst"]
"""The generator behind the `random` module's functions."""
reseed = random.Random.seed
"""The original `seed` method, which a run replaces."""
_MOST_KEPT = 100


class Seeds:
    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._given = 0
        self._seeded: dict[int, tuple[random.Random, int]] = {}
        """The generators that still run on a seed from here, each with its seed, by `id`."""
        self._were_drawn = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        state = GLOBAL.getstate()
        reseed(GLOBAL, self.seed_for(GLOBAL))
        try:
            yield
        finally:
            GLOBAL.setstate(state)

    def seed_for(self, generator: random.Random) -> int | None:
        """The seed for a generator that the program does not seed. Each gets a different one."""
        if self._seed is None:
            return None
        self.forget(generator)
        if len(self._seeded) >= _MOST_KEPT:
            self._were_drawn = True  # All but certain, and then none needs to be kept.
            self._seeded = {key: kept for key, kept in self._seeded.items() if kept[0] is GLOBAL}
        seed = (self._given << 64) + self._seed
        self._given += 1
        self._seeded[id(generator)] = generator, seed
        return seed

    def forget(self, generator: random.Random) -> None:
        """The generator is about to get another seed."""
        if kept := self._seeded.pop(id(generator), None):
            self._were_drawn = self._were_drawn or _has_moved(*kept)

    def were_drawn(self) -> bool:
        return self._were_drawn or any(_has_moved(*kept) for kept in [*self._seeded.values()])

    def drop(self) -> None:
        """Reseed every generator from the system, and give out no more seeds."""
        self._seed = None
        while self._seeded:
            reseed(self._seeded.popitem()[1][0])


def _has_moved(generator: random.Random, seed: int) -> bool:
    fresh = random.Random.__new__(random.Random)
    reseed(fresh, seed)
    return random.Random.getstate(generator) != fresh.getstate()
