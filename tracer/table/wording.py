"""Any step, wait or queued job in words. Each phrase has the task as its subject: `waits for a`."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from tracer.table.changes import change_words
from tracer.table.name_resolution import NameResolver
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.display import clip, count, safe, seconds
from tracer.trace.header import MODULE
from tracer.trace.index import Index, Spot
from tracer.trace.settlement import is_settled, settlement_of
from tracer.trace.show import show
from tracer.trace.values import TaskRef, Value

if TYPE_CHECKING:
    from tracer.trace.model import Trace

_VALUE = 40
_NEAR = 20
"""Within this many steps before a sleep, its timer is set."""
_MOST_NAMES = 3
_MOST_SCANNED = 50
_WAITS = {
    "immediate": "waits for an immediate",
    "thread": "waits for a thread",
    "io": "waits for I/O",
    "loop": "runs {}",
    "race": "waits for the first of {}",
    "any": "waits for any of {}",
    "get": "waits for an item from {}",
    "put": "waits for room in {}",
    "join": "waits for {}.join()",
    "barrier": "waits at {}",
}
_NAMELESS = {
    "next-tick": "next_tick",
    "microtasks": "microtask",
    "ready": "callback",
    "timers": "timer",
    "immediates": "immediate",
}
"""What a callback with no name of its own is called, by its queue."""


def task_name(trace: Trace, task: int) -> str:
    return _short(trace.task_names.get(task, "?"))


@lru_cache(maxsize=1024)
def _short(name: str) -> str:
    return clip(safe(name), _VALUE)


def listed(names: Sequence[str], total: int | None = None) -> str:
    """`a`, `a and b`, `a, b and 7 more`. `names` may be just the first few of `total`."""
    total = len(names) if total is None else total
    if total > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{total - _MOST_NAMES + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def code_at(trace: Trace, file: int, line: int) -> str:
    lines = trace.header.sources[file].lines
    return safe(lines[line - 1][:400].strip()) if 0 < line <= len(lines) else ""


def who_at(trace: Trace, step: int) -> str:
    """The task or callback that a step belongs to."""
    if (task := trace.index.spots[step].task) is not None:
        return task_name(trace, task)
    queued = trace.index.queued_at(step)
    if queued is None or isinstance(trace.events[step], ev.Clock):
        return "loop"
    job = trace.index.job(queued)
    if job.task is not None and job.label in ("tick", "sleep", ""):
        return task_name(trace, job.task)
    kind, _, handler = job.label.partition(" ")
    name = handler if kind in ("then", "catch") and handler else job.label
    if name in ("<lambda>", "print", "resolve", "reject"):
        name = kind if handler else _NAMELESS[job.queue]
    if name in ("then", "catch", "finally"):
        name = f".{name}()"
    return _short(name)


def job_words(trace: Trace, job: ev.Enqueue) -> str:
    """A queued job: `a` for a task's wake-up, `then report`, `sleep of a at 3s`."""
    words = _short(job.label)
    if job.task is not None:
        name = task_name(trace, job.task)
        words = f"{words} of {name}" if words else name
    return words if job.due is None else f"{words} at {seconds(job.due)}"


def wait_words(trace: Trace, wait: ev.Wait, step: int, times: int = 1) -> str:
    """What a task still waits for at a step of its wait, by the names that it has for things."""
    amount = wait.on[0] if wait.on and isinstance(wait.on[0], int) else 1
    if wait.reason == "turn":
        return f"waits {count(times, 'turn')}"
    if wait.reason == "loop" and not wait.on:
        return "runs the event loop"
    task = trace.state_at(step).task(wait.task) if wait.task in trace.index.lives else None
    since = task.since if task else step
    if wait.reason == "ticks":
        return f"waits {count(turns_left(trace, wait, step) + amount * (times - 1), 'turn')}"
    if wait.reason == "timer":
        words = f"sleeps {seconds(amount)}"
        if trace.header.schedule and (length := sleep_length(trace, since)) not in (None, amount):
            words = f"sleeps {seconds(length or 0)} instead of {seconds(amount)}"
    else:
        words = _awaiting(trace, wait, step, since, task.spot if task else None)
    return words if times == 1 else f"{words}, {times:,} times"


def turns_left(trace: Trace, wait: ev.Wait, step: int) -> int:
    """Count the turns that a task which awaits `tick(n)` still has to wait after a step."""
    amount = wait.on[0] if wait.on and isinstance(wait.on[0], int) else 1
    since = trace.state_at(step).task(wait.task).since if wait.task in trace.index.lives else step
    turns = _turns_by_task(trace.index).get(wait.task, ()) if since < step else ()
    return max(amount - (bisect_right(turns, step) - bisect_right(turns, since)), 1)


def _awaiting(trace: Trace, wait: ev.Wait, step: int, since: int, spot: Spot | None) -> str:
    """A wait for tasks or objects names those that have not settled."""
    pattern = _WAITS.get(wait.reason, "waits for {}")
    if not wait.on:
        return pattern.format("the next task to finish")
    shown, total = _unsettled(trace.index, wait.on, step, since)
    if not total:
        shown, total = wait.on[:_MOST_NAMES], len(wait.on)
        pattern = pattern if wait.reason == "loop" else "waits for the result of {}"
    names = [_name_of(trace, each, step, spot) for each in shown]
    if len(names) > 1 and set(names) in ({"a promise"}, {"a future"}):
        return pattern.format(count(total, names[0].removeprefix("a ")))
    return pattern.format(listed(names, total))


def _unsettled(
    index: Index, awaited: Sequence[Value], step: int, since: int
) -> tuple[Sequence[Value], int]:
    """The first few things of a wait that have not settled, and how many there are."""
    if len(awaited) <= _MOST_SCANNED:
        pending = [each for each in awaited if not is_settled(index, each, step)]
        return pending[:_MOST_NAMES], len(pending)
    # Each row of a long wait would scan them all, so they are sorted once.
    orders = _settling_orders(index)
    if since not in orders:
        found = ((settlement_of(index, each), at) for at, each in enumerate(awaited))
        orders[since] = sorted((end.step if end else len(index.events), at) for end, at in found)
    order = orders[since]
    done = bisect_right(order, (step, len(awaited)))
    return [awaited[at] for _, at in order[done : done + _MOST_NAMES]], len(order) - done


@once_per_run
def _settling_orders(_: Index) -> dict[int, list[tuple[int, int]]]:
    """For each wait for many things, when each of them settles, and its position."""
    return {}


@once_per_run
def _turns_by_task(index: Index) -> dict[int | None, list[int]]:
    """The ticks that pass while a task awaits `tick(n)`."""
    turns: dict[int | None, list[int]] = {}
    for tick in index.ticks:
        if (job := index.job(index.queued_for(tick))).label == "tick":
            turns.setdefault(job.task, []).append(tick)
    return turns


def sleep_length(trace: Trace, step: int) -> int | None:
    """How long the sleep that begins at a step will last: a schedule may have stretched it."""
    task = trace.index.spots[step].task
    for event in reversed(trace.events[max(step - _NEAR, 0) : step]):
        if isinstance(event, ev.Enqueue) and event.task == task and event.due is not None:
            return event.due - trace.state_at(step).nanoseconds
    return None


def _name_of(trace: Trace, value: Value, step: int, spot: Spot | None) -> str:
    if isinstance(value, TaskRef):
        return task_name(trace, value.id)
    if birth := trace.index.object_of(value):
        return NameResolver(trace, step, spot).name_of(birth.target) or _a(safe(birth.type.lower()))
    return show(trace, value, step, _VALUE)


def _a(noun: str) -> str:
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"


def step_words(trace: Trace, step: int) -> str:
    """What happens in one step."""
    event, spot = trace.events[step], trace.index.spots[step]
    match event:
        case ev.Line(file, line):
            return f"runs {code_at(trace, file, line)}"
        case ev.Call(_, number, args):
            function = trace.header.functions[number]
            if function.name == MODULE:
                return f"runs {safe(trace.header.sources[function.file].path)}"
            arguments = ", ".join(show(trace, arg, step, 20) for arg in args[: _MOST_NAMES + 1])
            return (
                f"calls {safe(function.name)}({arguments}{', …' * (len(args) > _MOST_NAMES + 1)})"
            )
        case ev.Return(_, value, raised):
            return _outcome(trace, "raised" if raised else "returned", value, step, "returns")
        case ev.End(task, outcome, value):
            if task != spot.task:
                return f"{task_name(trace, task)} {_outcome(trace, outcome, value, step, 'ends')}"
            return _outcome(trace, outcome, value, step, "ends")
        case ev.Yield():
            return "yields"
        case ev.Resume(scope):
            return f"resumes {safe(trace.function_of(scope).name)}"
        case ev.Output(text, stderr):
            words = show(trace, text.removesuffix("\n"), step, _VALUE)
            return f"prints {words}{' to stderr' * stderr}"
        case ev.New(type=kind):
            return f"makes {_a(safe(kind))}"
        case ev.Enqueue():
            return _queueing(trace, event, spot.task)
        case ev.Drop(job):
            if (queued := trace.index.enqueued.get(job)) is None:
                return "cancels a callback"
            return f"cancels {job_words(trace, trace.index.job(queued))}"
        case ev.Tick():
            return _running(trace, trace.index.job(trace.index.queued_for(step)), step)
        case ev.Clock(now):
            return f"moves the clock to {seconds(now)}"
        case ev.Spawn(task):
            return f"creates {task_name(trace, task)}"
        case ev.Run(task):
            return "starts" if is_start(trace, task, step) else "goes on"
        case ev.Wait():
            return wait_words(trace, event, step)
        case ev.Cancel(task, reason):
            why = {"timeout": " on a timeout", "shutdown": " at shutdown"}.get(reason, "")
            who = "Ctrl-C " if reason == "interrupt" else ""
            return f"{who}cancels {task_name(trace, task)}{why}"
    return change_words(trace, event, step)


def is_start(trace: Trace, task: int, step: int) -> bool:
    """Whether a task first runs at this step."""
    return trace.index.lives[task].steps[1:2] == [step]


def outcome_words(trace: Trace, end: ev.End, step: int) -> str:
    """How a task has ended: `returned 'A'`, `raised KeyError()`, `cancelled`."""
    value = "" if end.value is None else show(trace, end.value, step, 200)
    return f"{end.outcome} {value}".rstrip()


def _outcome(trace: Trace, outcome: ev.Outcome, value: Value, step: int, plain: str) -> str:
    if outcome == "cancelled":
        return "is cancelled"
    if outcome == "raised":
        return f"raises {show(trace, value, step, 2 * _VALUE)}"
    return plain if value is None else f"returns {show(trace, value, step, _VALUE)}"


def _queueing(trace: Trace, job: ev.Enqueue, running: int | None) -> str:
    if job.due is not None:
        return f"sets a timer due at {seconds(job.due)}"
    if job.task is not None and not job.label:
        return (
            "queues its next turn" if job.task == running else f"wakes {task_name(trace, job.task)}"
        )
    return f"queues {job_words(trace, job)}"


def _running(trace: Trace, job: ev.Enqueue, step: int) -> str:
    if job.task is not None and not job.label:
        return "starts" if is_start(trace, job.task, step) else "resumes"
    if job.label == "tick":
        return "lets a turn pass"
    if job.queue == "timers":
        return "fires" if job.task is None else "its timer fires"
    return "runs"
