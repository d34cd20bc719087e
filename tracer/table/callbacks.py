"""Names the plain callbacks in the queues, and tells the program's own from a library's."""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Any

from tracer.table.source import function_text, mentions, only_function_in
from tracer.trace import events as ev
from tracer.trace.caching import once_per_run
from tracer.trace.display import clip, safe
from tracer.trace.index import NOWHERE, Index, Spot
from tracer.trace.settlement import ADOPT, tick_of
from tracer.trace.state import State

TURN = "tick"
"""The label of each turn that passes during `tick(n)`."""

_REACTIONS = ("then", "catch", "finally")
_ANONYMOUS = ("<lambda>", "<anonymous>", "anonymous")
_RUNTIME = {
    *(TURN, ADOPT, "sleep", "timeout", "wait_for", "asyncio.run", "gather", "wait"),
    *("as_completed", "shield", "TaskGroup", "thread", *_REACTIONS),
    *("await", "library", "Node"),
}
"""The labels of the jobs that the runtime queues for its own bookkeeping."""
_WIDEST_NAME = 32


def is_own(index: Index, queued: int) -> bool:
    """Whether an `Enqueue` is for a function that the program itself has passed as a callback."""
    job = index.job(queued)
    if job.site:
        return job.label not in ("then", "catch")  # Those have no handler for this outcome.
    if not job.label or job.label in _RUNTIME or job.label.startswith("Promise."):
        return False
    return not uses_asyncio(index) or mentions(
        index.header, index.spots[queued], "call_(soon|later|at)"
    )


def is_sleep(job: ev.Enqueue) -> bool:
    """Whether a timer does nothing but let the task that set it go on."""
    return job.task is not None and job.label in ("sleep", "resolve")


def is_slept_on(index: Index, queued: int) -> bool:
    """Whether the next wait of a timer's task is the sleep that the timer ends."""
    timer = index.job(queued)
    steps = index.lives[timer.task or ev.SCRIPT].steps
    wait = index.events[steps[min(bisect_right(steps, queued), len(steps) - 1)]]
    if type(wait) is not ev.Wait or wait.reason != "timer":
        return False
    delay = (timer.due or 0) - State(index, queued).nanoseconds
    return bool(index.header.schedule) or wait.on == (delay,)


@once_per_run
def uses_asyncio(index: Index) -> bool:
    script = index.lives.get(ev.SCRIPT)
    events = (index.events[step] for step in script.steps) if script else ()
    return any(type(event) is ev.Wait and event.reason == "loop" for event in events)


def callback_name(index: Index, queued: int) -> str:
    """A callback's name or source text, with a number if two such jobs are ever queued at once."""
    name = _plain_name(index, queued)
    number = _numbers(index).get(queued) if _is_numbered(index, queued) else None
    return f"{name}#{number}" if number else name


def callback_title(index: Index, queued: int) -> str:
    """A callback's name, after its line unless it is one of the program's named functions."""
    job = index.job(queued)
    if not job.site and not is_own(index, queued):
        return _plain_name(index, queued)
    name, line = callback_name(index, queued), site_of(index, queued).line
    return name if _handler(job) in _function_names(index) or not line else f"line {line}: {name}"


def site_of(index: Index, queued: int) -> Spot:
    """Where a callback is written, or failing that the nearest line that is known."""
    site = index.job(queued).site
    if len(site) >= 2 and 0 <= site[0] < len(index.header.sources):
        return Spot(None, None, site[0], site[1], None)
    tick = tick_of(index, queued)
    began = index.spots[tick + 1 : tick + 2] if tick else []
    spot = next((spot for spot in began if spot.line and spot.task is None), index.spots[queued])
    return Spot(None, None, spot.file, spot.line, None) if spot.line else NOWHERE


def _handler(job: ev.Enqueue) -> str:
    kind, _, handler = job.label.partition(" ")
    return handler if kind in _REACTIONS else job.label


def _plain_name(index: Index, queued: int) -> str:
    job = index.job(queued)
    name = _handler(job)
    if len(job.site) == 5 and 0 <= job.site[0] < len(index.header.sources):
        name = function_text(index.header, job.site) or "callback"
    elif name in _ANONYMOUS:
        spot = site_of(index, queued) if is_own(index, queued) else NOWHERE
        name = only_function_in(index.header, spot) or "callback"
    name = "wait_for" if name == "release_waiter" else name  # Its callback before Python 3.12.
    return clip(safe(name or f".{job.label}()"), _WIDEST_NAME)


def _is_numbered(index: Index, queued: int) -> bool:
    job = index.job(queued)
    return job.task is None and (job.queue == "microtasks" or is_own(index, queued))


@once_per_run
def _function_names(index: Index) -> set[str]:
    names = {function.name.rpartition(".")[2] for function in index.header.functions}
    return names.difference(_ANONYMOUS, [""])


@once_per_run
def _numbers(index: Index) -> dict[int, int]:
    """The number of each job, by its `Enqueue`, that would else read like another in the queues."""
    events: Any = index.events
    names: dict[tuple[str, tuple[int, ...]], str] = {}
    by_name: defaultdict[str, list[int]] = defaultdict(list)
    waiting: dict[int, tuple[str, int | None]] = {}
    alike, clashing = Counter[tuple[str, int | None]](), set[str]()
    for step in index.job_steps:
        job = events[step]
        if type(job) is not ev.Enqueue:
            if key := waiting.pop(job.job, None):
                alike[key] -= 1
        elif job.label and _is_numbered(index, step):
            name = names.get((job.label, job.site)) or _plain_name(index, step)
            if job.site or _handler(job) not in _ANONYMOUS:
                names[job.label, job.site] = name
            by_name[name].append(step)
            key = waiting[job.job] = name, job.due
            alike[key] += 1
            if alike[key] > 1:
                clashing.add(name)
    return {step: number for name in clashing for number, step in enumerate(by_name[name], 1)}
