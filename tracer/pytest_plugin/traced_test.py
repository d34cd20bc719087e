"""What stays the same in all the runs of one test, and how each is made to start alike."""

import random
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import pytest

from tracer.loop.conditions import Conditions
from tracer.pytest_plugin.options import Options, fixtures_of
from tracer.pytest_plugin.state import ModuleState, Snapshot
from tracer.pytest_plugin.suite import Suite
from tracer.runner.project import is_library
from tracer.sessions import checked_conditions


class TracedTest:
    """`options` is None for a test that has no marker, and is traced because of `--tracer`."""

    def __init__(self, item: pytest.Function, suite: Suite, options: Options | None) -> None:
        self.item, self.suite = item, suite
        self.is_marked = options is not None
        self.options = options or Options(seed=None)
        given = item.config.option
        self.always_records = bool(
            given.tracer_save is not None or self.options.schedule or getattr(given, "usepdb", 0)
        )
        """Whether its first run has lines and variables, so that a failure needs no second."""
        self._start: tuple[ModuleState, Snapshot, tuple[Any, ...]] | None = None

    @cached_property
    def is_isolated(self) -> bool:
        """Whether its runs may ignore the threads and the time of the tests before it."""
        if not self.is_marked or self.suite.loops.are_shared:
            return False
        homes = (
            each.func.__module__ for each in fixtures_of(self.item) if each.scope != "function"
        )
        return all(is_library(getattr(sys.modules.get(home), "__file__", "")) for home in homes)

    @cached_property
    def conditions(self) -> Conditions:
        options = self.options
        conditions = checked_conditions(
            clock=options.clock,
            epoch=options.epoch,
            seed=options.seed,
            # With one seed, unedited tests would all draw the same "unique" names.
            shares_random=not self.is_marked,
            scratch=self.suite.scratch,
        )
        return conditions.holding_date() if options.explore else conditions

    def reset(self) -> None:
        """Before the first run, save the state. Before any other, put it back."""
        if self._start:
            state, snapshot, generator = self._start
            state.restore(snapshot)
            random.setstate(generator)
            return
        modules = self.suite.modules_of(self.item)
        if self.options.explore:
            callspec = getattr(self.item, "callspec", None)
            state = ModuleState(modules, callspec.params.values() if callspec else ())
        else:
            state = self.suite.state_of(modules)
            state.forget_changes()
        self._start = state, state.snapshot(), random.getstate()

    def watching_call(self) -> AbstractContextManager[None]:
        """A search undoes what the test changes. What only its fixtures change stays."""
        return self._start[0].watched() if self._start and self.options.explore else nullcontext()

    def note_changes(self) -> None:
        """Have the next run start as the first did, unless tasks that go on rely on the state."""
        if self._start and not self.suite.loops.are_shared:
            self._start[0].note_changes(self._start[1])
