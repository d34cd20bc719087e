"""A poll for a file may be waiting for another process, which takes real time to write it.

So the poll is held up for real while the virtual clock stands still. If no file comes of that,
the run is just what it would have been, and repeats.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

from tracer.loop.clock import Clock
from tracer.loop.outside import home_clock, real_ns, real_sleep
from tracer.loop.patches.patching import Patch, Patches
from tracer.loop.scheduler import SECOND
from tracer.loop.spins.origin import Origin, origin_of

PATIENCE = 10 * SECOND
"""The real time that one run may spend in this way."""
_MISSES_OF_A_POLL = 3
_GLANCE = 0.01
_LOOKS = {
    os.path.__name__: ("exists", "isfile", "isdir"),
    "pathlib": ("exists", "is_file", "is_dir"),
    "glob": ("glob",),
}


@dataclass
class _Poll:
    lead: int
    """The virtual time less the real one, at its first miss."""
    latest: int
    misses: int = 1


class _Polls:
    def __init__(self) -> None:
        self.by_line_and_path: dict[tuple[object, ...], _Poll] = {}
        self._patience = PATIENCE

    def missed(self, key: tuple[object, ...], now: int, look: Callable[[], object]) -> object:
        """Look on until real time has caught up with a poll. Gives what came, or None."""
        poll = self.by_line_and_path.setdefault(key, _Poll(now - real_ns(), now))
        poll.misses += now > poll.latest
        poll.latest = now
        while poll.misses >= _MISSES_OF_A_POLL and self._patience > 0:
            if (began := real_ns()) + poll.lead >= now:
                break
            real_sleep(_GLANCE)
            self._patience -= real_ns() - began
            if found := look():
                return found
        return None


_polls: WeakKeyDictionary[Clock, _Polls] = WeakKeyDictionary()


def _patient(look: Callable[..., object]) -> Callable[..., object]:
    @wraps(look)
    def looking(*args: Any, **options: object) -> object:
        found, caller, clock = look(*args, **options), sys._getframe(1), home_clock()
        if not (clock and args and type(args[0]).__module__.startswith(("builtins", "pathlib"))):
            return found
        if clock.scheduler.stretch:  # A search would wait in each of its many runs.
            return found
        if origin_of(caller.f_globals.get("__name__")) is not Origin.USER:
            return found
        polls = _polls.get(clock) or _polls.setdefault(clock, _Polls())
        key = (caller.f_code.co_filename, caller.f_lineno, str(args[0]))
        if not found:
            again = partial(look, *args, **options)
            if not (late := polls.missed(key, clock.scheduler.present(), again)):
                return found
            clock.scheduler.outside.reach("another process's file")
            found = late
        polls.by_line_and_path.pop(key, None)
        return found

    return looking


def _looks(module: str) -> Iterator[Patch]:
    owner = getattr(sys.modules[module], "Path", sys.modules[module])
    for name in _LOOKS[module]:
        yield owner, name, _patient(getattr(owner, name))


FILE_PATCHES = tuple(Patches(module, partial(_looks, module)) for module in _LOOKS)
