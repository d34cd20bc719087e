"""Chooses who runs a program: Python, or Node. Each side is imported only for its own programs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeAlias

from tracer.loop.conditions import ClockMode, Conditions
from tracer.recording.limits import Limits
from tracer.runner.program import Program, ProgramLike, find_program
from tracer.trace.errors import TracerError
from tracer.trace.header import Parameter

if TYPE_CHECKING:
    from tracer.node.session import NodeSession
    from tracer.runner.session import Session
    from tracer.trace.model import Trace

AnySession: TypeAlias = "Session | NodeSession"
Plugin: TypeAlias = Callable[[Any], AbstractContextManager[object]]
"""Is given a session, and entered before its program starts."""


def record(
    program: ProgramLike,
    params: Mapping[str, object] | None = None,
    *,
    argv: Sequence[str] = (),
    limits: Limits | None = None,
    clock: ClockMode = "auto",
    epoch: float | None = None,
    seed: int | None = 0,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> Trace:
    """Run an example, a script or a module-level async function, and give its trace.

    `params` replace the program's upper-case constants, and `argv` are the script's arguments.
    `epoch` pins what `time.time()` starts at, and `seed` is for `random`. `include` names
    installed packages to trace too, and `exclude` those of your own to leave out.
    """
    conditions = checked_conditions(clock=clock, epoch=epoch, seed=seed)
    found = find_program(program, limits, include=include, exclude=exclude)
    return new_session(found, params, argv=argv, limits=limits, conditions=conditions).run()


def checked_conditions(**given: Any) -> Conditions:
    try:
        return Conditions(**given)
    except ValueError as error:
        raise TracerError(str(error)) from None


def new_session(
    program: ProgramLike,
    params: Mapping[str, object] | None = None,
    *,
    argv: Sequence[str] = (),
    limits: Limits | None = None,
    conditions: Conditions | None = None,
    echo: bool = False,
    record: bool = True,
) -> AnySession:
    """A session for one run. Unless `record`, its steps are not wanted for a trace."""
    if isinstance(argv, str):
        raise TracerError(f"argv takes a list of words, such as {argv.split()}")
    found = find_program(program, limits)
    if found.is_javascript:
        from tracer.node.session import NodeSession

        kind: type[AnySession] = NodeSession
    else:
        from tracer.runner.session import Session

        kind = Session
    return kind(
        found, params, argv=argv, limits=limits, conditions=conditions, echo=echo, record=record
    )


def parameters_of(program: Program) -> list[Parameter]:
    """A program's what-if parameters, each set to its default."""
    if program.is_javascript:
        from tracer.node.parameters import find_parameters as in_javascript

        return in_javascript(program)
    from tracer.runner.parameters import of_program

    return list(of_program(program))
