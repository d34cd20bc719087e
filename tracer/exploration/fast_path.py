"""Runs a self-contained script on the bare loop, which is several times as quick as a session.

This path makes no findings. It accepts a run only if nothing happened that one could come from:
no exception got out or was lost, no task was left, and nothing stalled, blocked or reached outside.
At anything else it gives up, before any effect, and the search repeats the timing in a session.
"""

from __future__ import annotations

import ast
import gc
import os
import re
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from io import StringIO
from types import CodeType
from typing import Any, NoReturn

from tracer.exploration.interrupts import taking_ctrl_c
from tracer.exploration.timer_log import READS_CLOCK, TimerLogger
from tracer.loop.conditions import Conditions
from tracer.loop.install import sealed
from tracer.loop.jobs import Job
from tracer.loop.observer import Halt, Observer
from tracer.loop.patches.clocks import virtual_date
from tracer.loop.patches.mechanism import PatchSet
from tracer.loop.patches.table import LOOP_PATCHES, NEVER_AWAITED, PROGRAM_PATCHES
from tracer.loop.scheduler import Scheduler
from tracer.loop.seal import SealObserver
from tracer.recording.hooks.switch import Idle
from tracer.recording.limits import Limits
from tracer.recording.places import Places
from tracer.runner import parameters
from tracer.runner.exclusive import exclusive
from tracer.runner.importer import Importer
from tracer.runner.program import Program

_SELF_CONTAINED = frozenset(
    {"__future__", "abc", "asyncio", "bisect", "collections", "contextlib", "contextvars", "copy"}
    | {"dataclasses", "datetime", "enum", "functools", "heapq", "itertools", "json", "math"}
    | {"operator", "random", "re", "string", "time", "typing"}
)
"""A script that imports only these has no need of the process of its own that a session gives."""
_NEEDS_A_SESSION = re.compile(
    r"\b(?:open|input|exec|eval|breakpoint)\(|__import__|__del__|\.(?:sys|os)\b|policy|signal_"
    r"|Queue|all_tasks"
)
"""Most of these reach the process after all. With the last two, a run that ends well can still
have a finding: an item that nobody read, or a task that the collector took."""
_MOST_WORK = 50_000
"""Ticks, and turns of the script's own loops. Beside more, a session's set-up costs nothing."""


def fast_path_for(
    program: Program, params: Mapping[str, object], limits: Limits, conditions: Conditions
) -> FastPath | None:
    is_script = program.module == "__main__" and not (program.main_module or program.target)
    if not (is_script and program.path.suffix == ".py" and limits == Limits()):
        return None
    modules = set(_imports(ast.walk(program.parse())))
    with suppress(OSError):
        if modules & {name.removesuffix(".py") for name in os.listdir(program.root)}:
            return None
    if "asyncio" not in modules or modules - _SELF_CONTAINED:
        return None
    if _NEEDS_A_SESSION.search(program.text):
        return None
    return FastPath(
        program,
        params,
        replace(conditions, allows_effects=False, shares_random="random" not in modules),
    )


def _imports(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." if node.level else str(node.module).partition(".")[0]


@dataclass
class FastPath:
    """Call it with a logger for a run's output, or None if the run needs a session."""

    program: Program
    params: Mapping[str, object]
    conditions: Conditions

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FastPath, (self.program, self.params, self.conditions)

    @cached_property
    def _compiled(self) -> tuple[Importer, CodeType, Places]:
        found = parameters.of_program(self.program) if self.params else []
        chosen = parameters.choose(found, self.params)
        importer = Importer(
            self.program, chosen, Limits(), lambda code: code.link(_HOOKS, None), record=False
        )
        return importer, importer.compile_program(), Places(importer.sources, importer.files)

    @contextmanager
    def kept_ready(self) -> Iterator[None]:
        """Keep the patches in place between runs. They do nothing outside one."""
        with (
            virtual_date(is_pinned=self.conditions.epoch is not None),
            LOOP_PATCHES,
            PROGRAM_PATCHES,
        ):
            yield

    def __call__(self, logger: TimerLogger) -> str | None:
        output = StringIO()
        with exclusive(lambda: None), _alone(output):
            if self._passes(logger):
                return output.getvalue()
            gc.collect(1)  # What is left of the run must not complain later.
        return None

    def _passes(self, logger: TimerLogger) -> bool:
        importer, code, places = self._compiled
        run = _HOOKS.run = _BareRun(logger, places)
        try:
            with (
                suppress(Halt),
                sealed(run.scheduler, self.conditions, run),
                taking_ctrl_c(run.give_up) as ctrl_c,
            ):
                run.execute(code, importer)
        finally:
            _HOOKS.run = None
        if ctrl_c:
            raise KeyboardInterrupt
        logger.log.turns = run.scheduler.turns
        if run.scheduler.readings and not logger.log.caveat:
            logger.log.caveat = READS_CLOCK
        return not run.has_given_up


@contextmanager
def _alone(output: StringIO) -> Iterator[None]:
    """Give a run its own streams, and keep its objects in the collector's youngest generation."""
    saved = sys.stdout, sys.stderr, sys.unraisablehook, sys.modules["__main__"], gc.isenabled()
    gc.disable()
    gc.collect(0)
    sys.stdout, sys.stderr, sys.unraisablehook = output, StringIO(), _HOOKS.note
    try:
        with _NEVER_AWAITED:
            yield
    finally:
        sys.stdout, sys.stderr, sys.unraisablehook, sys.modules["__main__"], was_enabled = saved
        if was_enabled:
            gc.enable()


class _Hooks(Idle):
    """Tells the current run of each turn of the script's loops, and of Python's complaints."""

    run: _BareRun | None = None

    def spend(self) -> None:
        if self.run:
            self.run.spend()

    def note(self, _: object) -> None:
        if self.run:
            self.run.note()


_HOOKS = _Hooks()
_NEVER_AWAITED = PatchSet(NEVER_AWAITED.using(lambda _: _HOOKS.note))


class _BareRun(Observer, SealObserver):
    """The scheduler's observer and `TimerControl` for one run."""

    expects_native_sockets = False

    def __init__(self, logger: TimerLogger, places: Places) -> None:
        self.has_given_up = False
        self.scheduler = Scheduler(self)
        self.scheduler.control = self
        self._logger, self._places = logger, places
        self._tasks: list[Any] = []
        self._work_left = _MOST_WORK
        self._loop: object = None
        self._is_shutting_down = False

    def execute(self, code: CodeType, importer: Importer) -> None:
        module = importer.new_module()
        vars(module)["__loader__"] = witness = _Witness()
        is_alive = weakref.ref(witness)
        try:
            exec(code, vars(module))
        except BaseException:
            self.note()
        if not self._is_shutting_down:
            self.note()
        # What the script has dropped or kept unseen is reported as it is collected.
        del module, witness, sys.modules["__main__"]
        self._tasks.clear()
        gc.collect(0)
        if is_alive():
            self.note()

    def note(self, *_: object) -> None:
        """Give up at the next tick, for a hook that must not raise."""
        self.has_given_up, self._work_left = True, 0

    def give_up(self, *_: Any, **__: Any) -> NoReturn:
        self.note()
        raise Halt

    blocked = thread_blocks = stalled = reached_outside = real_time_began = give_up
    effect = going_live = unseen_loop = run_eagerly = hold = is_turn_late = give_up

    def spend(self) -> None:
        self._work_left -= 1
        if self._work_left < 0:
            self.give_up()

    def run(self, job: Job) -> None:
        self.spend()
        job._run()

    def task_created(self, task: Any, coroutine: object) -> None:
        self._tasks.append(task)

    def keeps_failure(self, task: Any) -> bool:
        return True

    def exception_reported(self, context: dict[str, Any]) -> bool:
        self.note()
        return True

    def loop_started(self, loop: object) -> None:
        if self._loop not in (None, loop):
            self.give_up()
        self._loop = loop

    def shutdown_began(self, loop: object) -> None:
        self._is_shutting_down = True
        if not all(task.done() for task in self._tasks):
            self.note()

    def stretch(self, duration: int) -> int:
        if self._is_shutting_down:
            self.give_up()
        if duration <= 0:
            return duration
        task, place = sys.modules["asyncio"].current_task(), self._places.here(2)
        line, file = (place.line, place.source.path) if place else (0, "")
        return self._logger.begin_sleep(task._serial, line, duration, file)

    def timer_set(self, job: Job, due: int) -> None:
        self._logger.timer_set(id(job), due)

    def job_dropped(self, job: Job) -> None:
        self._logger.job_dropped(id(job))

    def clock_jumped(self, now: int) -> None:
        self._logger.clock_jumped(now)


class _Witness:
    """Ends with the script's globals, unless a cache, such as `typing`'s, has kept them."""
