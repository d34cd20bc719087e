"""One step in words. Each phrase has the step's task as its subject: `cancels worker`."""

from tracer.table.callbacks import TURN, callback_name, is_sleep
from tracer.table.changes import change_words
from tracer.table.wording import (
    MOST_NAMES,
    code_at,
    exception_words,
    job_words,
    task_name,
    wait_words,
)
from tracer.trace import events as ev
from tracer.trace.display import indefinite, safe, seconds
from tracer.trace.header import BLOCK, MODULE
from tracer.trace.index import Index
from tracer.trace.languages import notation_of
from tracer.trace.model import Trace
from tracer.trace.settlement import ADOPT, returns_promise
from tracer.trace.show import show
from tracer.trace.values import TaskRef, Value

_VALUE = 40
_RUNS = {
    TURN: "lets a turn pass",
    ADOPT: "spends a turn on adopting a promise",
    "then": "has no handler for this outcome, and passes it on",
    "catch": "has nothing to catch, and passes the value on",
}


def step_words(trace: Trace, step: int) -> str:
    """What happens in one step."""
    event = trace.events[step]
    match event:
        case ev.Line(file, line):
            return f"runs {code_at(trace, file, line)}"
        case ev.Call(_, number, args):
            function = trace.header.functions[number]
            if function.name == BLOCK:
                return "enters a block"
            if function.name == MODULE:
                return f"runs {safe(trace.header.sources[function.file].path)}"
            arguments = ", ".join(show(trace, arg, step, 20) for arg in args[: MOST_NAMES + 1])
            return f"calls {safe(function.name)}({arguments}{', …' * (len(args) > MOST_NAMES + 1)})"
        case ev.Return(_, value, raised):
            return _outcome(trace, "raised" if raised else "returned", value, step, "returns")
        case ev.End():
            return end_words(trace, event, step)
        case ev.Yield():
            return "yields"
        case ev.Resume(scope):
            return f"resumes {safe(trace.function_of(scope).name)}"
        case ev.Output(text, stderr):
            words = show(trace, text.removesuffix("\n"), step, _VALUE)
            return f"prints {words}{' to stderr' * stderr}"
        case ev.New(type=kind):
            return f"makes {indefinite(safe(kind))}"
        case ev.Enqueue():
            return _queueing(trace, event, step)
        case ev.Drop():
            return _dropping(trace, event)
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
        case ev.Cancel(task):
            return cancel_pattern(event).format(task_name(trace, task))
    return change_words(trace, event, step)


def end_words(trace: Trace, end: ev.End, step: int) -> str:
    words = _outcome(trace, end.outcome, end.value, step, "ends")
    is_own = end.task == trace.index.spots[step].task
    return words if is_own else f"{task_name(trace, end.task)} {words}"


def is_start(trace: Trace, task: int, step: int) -> bool:
    """Whether a task first runs at this step."""
    return trace.index.lives[task].steps[1:2] == [step]


def is_cancelled_unstarted(index: Index, task: int) -> bool:
    """Whether a task is cancelled before its first tick, and so runs none of its code."""
    life = index.lives[task]
    return life.scope is None and life.statuses[2:4] == ["cancelled"]


def cancel_pattern(cancel: ev.Cancel) -> str:
    """The words for a request to stop, with `{}` for its tasks."""
    why = {"timeout": " on a timeout", "shutdown": " at shutdown"}.get(cancel.reason, "")
    return f"{'Ctrl-C ' * (cancel.reason == 'interrupt')}cancels {{}}{why}"


def _outcome(trace: Trace, outcome: ev.Outcome, value: Value, step: int, plain: str) -> str:
    if outcome == "cancelled":
        return "is cancelled"
    if outcome == "raised":
        return f"{notation_of(trace.header.language).RAISES} {exception_words(trace, value, step)}"
    if returns_promise(trace.index, step):
        which = f"the promise of {task_name(trace, value.id)}" if type(value) is TaskRef else ""
        return f"returns {which or 'a promise'}, which takes 2 extra turns to adopt"
    return plain if value is None else f"returns {show(trace, value, step, _VALUE)}"


def _queueing(trace: Trace, job: ev.Enqueue, step: int) -> str:
    if job.task is not None and not job.label:
        is_own = job.task == trace.index.spots[step].task
        return "queues its next turn" if is_own else f"wakes {task_name(trace, job.task)}"
    if job.due is None:
        return f"queues {job_words(trace, job)} in {job.queue}"
    callback = "" if is_sleep(job) else f" for {callback_name(trace.index, step)},"
    return f"sets a timer{callback} due at {seconds(job.due)}"


def _dropping(trace: Trace, drop: ev.Drop) -> str:
    if (queued := trace.index.enqueued.get(drop.job)) is None:
        return "cancels a callback"
    job = trace.index.job(queued)
    if job.due is None:
        return f"cancels {job_words(trace, job)}"
    return f"cancels the timer due at {seconds(job.due)}"


def _running(trace: Trace, job: ev.Enqueue, step: int) -> str:
    if job.task is not None and not job.label:
        return "starts" if is_start(trace, job.task, step) else "resumes"
    if job.queue == "timers":
        return "its timer fires" if job.task is not None and job.label == "sleep" else "fires"
    if job.label.startswith("Promise."):
        return "hears that one of its promises has settled"
    return _RUNS.get(job.label, "runs")
