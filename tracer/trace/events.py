"""The steps of a run. Each belongs to the task, frame and line that the steps before it set up.

Scopes (a module's globals, one call's locals) and objects share one series of numbers, so `Set`
and `Delete` serve variables, attributes and items alike. Times are whole nanoseconds.

Steps hold tuples and never lists, which the garbage collector would walk again and again.
"""

import typing
from typing import TypeAlias

from tracer.trace.values import Tagged, Value

SCRIPT = 0
"""The task that runs the program's top level."""

ATTRIBUTES_OF = "attributes of "
"""Begins the type of the object that holds the attributes of an exception or a container."""
PREEMPTED = "preempted"
"""The reason of a thread's `Wait`: it goes on, while the trace turns to another thread."""

QueueName: TypeAlias = typing.Literal["next-tick", "microtasks", "ready", "timers", "immediates"]
Outcome: TypeAlias = typing.Literal["returned", "raised", "cancelled"]
Shape: TypeAlias = typing.Literal["list", "dict", "set", "object"]


# Code


class Line(Tagged, frozen=True):
    """A statement is about to run. `file` indexes the trace's sources."""

    file: int
    line: int


class Call(Tagged, frozen=True):
    """A function or a module starts, in a new scope.

    `function` indexes the trace's functions, `args` go with its parameters, and `outer` is the
    scope whose variables it closes over.
    """

    scope: int
    function: int
    args: tuple[Value, ...]
    outer: int | None


class Return(Tagged, frozen=True):
    """A call ends, with its result or with the exception that left it."""

    scope: int
    value: Value
    raised: bool


class Yield(Tagged, frozen=True):
    """A generator leaves the stack, keeping its scope."""

    scope: int


class Resume(Tagged, frozen=True):
    """A generator is back on the stack."""

    scope: int


class Output(Tagged, frozen=True):
    """Text written to standard output, or to standard error."""

    text: str
    stderr: bool = False


# State


class New(Tagged, frozen=True):
    """An object is first seen. For a dict or an object, `items` alternate keys and values."""

    target: int
    shape: Shape
    type: str
    items: tuple[Value, ...]


class Set(Tagged, frozen=True):
    """A variable, attribute, key or list index gets a value. A set's members have None."""

    target: int
    key: Value
    value: Value


class Delete(Tagged, frozen=True):
    """A variable, attribute, key or member goes."""

    target: int
    key: Value


class Splice(Tagged, frozen=True):
    """In a list, `items` take the place of `removed` items from `start`."""

    target: int
    start: int
    removed: int
    items: tuple[Value, ...]


class Clear(Tagged, frozen=True):
    """A container is emptied."""

    target: int


Edit: TypeAlias = Set | Delete | Splice | Clear


class Batch(Tagged, frozen=True):
    """Edits that one operation made to one object, so that no step shows it half done."""

    target: int
    edits: tuple[Edit, ...]


Change: TypeAlias = Edit | Batch
CHANGES = frozenset(typing.get_args(Change))
"""For `type(step) in CHANGES`, which is quicker than `isinstance`."""


# The scheduler


class Enqueue(Tagged, frozen=True):
    """A callback joins a queue; a timer has the time when it is `due`.

    With a task and no label this is that task's wake-up, and whatever is running is the cause.
    With a label it is a plain callback, which `task` may own, as a task owns its `sleep` timer.

    `site` is where the program wrote the callback, or passed on one that is not its own: a file and
    a line. For an anonymous function its column, last line and end column follow, in UTF-8 bytes.
    """

    job: int
    queue: QueueName
    task: int | None
    label: str
    due: int | None
    site: tuple[int, ...] = ()


class Drop(Tagged, frozen=True):
    """A queued callback is cancelled."""

    job: int


class Tick(Tagged, frozen=True):
    """The scheduler takes a callback from its queue and runs it."""

    job: int


class Clock(Tagged, frozen=True):
    """The virtual clock moves."""

    now: int


# Tasks


class Spawn(Tagged, frozen=True):
    """What is running creates a task. `named` says that the program chose the name.

    A task with a negative number is a call of the user's code on another thread.
    """

    task: int
    name: str
    named: bool = False


class Run(Tagged, frozen=True):
    """A task runs without a tick of its own, until its next `Wait` or its `End`.

    So start an async function's call and an eager task, and so the script goes on after
    `asyncio.run`.
    """

    task: int


class Wait(Tagged, frozen=True):
    """A task suspends. `reason` says how, and `on` holds what it waits for.

    If `on` starts with a text, that describes a socket, a process or a library's object. For the
    object, the count of unlisted holders follows, then some holders, each with its line or None.
    """

    task: int
    reason: str
    on: tuple[Value, ...]


class Cancel(Tagged, frozen=True):
    """A task is asked to stop: by what is running, or by a "timeout", "shutdown" or "interrupt"."""

    task: int
    reason: str


class End(Tagged, frozen=True):
    """A task ends, with its result or its exception."""

    task: int
    outcome: Outcome
    value: Value


Event: TypeAlias = (
    (Line | Call | Return | Yield | Resume | Output)
    | (New | Change)
    | (Enqueue | Drop | Tick | Clock)
    | (Spawn | Run | Wait | Cancel | End)
)
