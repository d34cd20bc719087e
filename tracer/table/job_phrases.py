"""The phrases for the scheduler's steps: a job is queued, runs or is cancelled."""

from tracer.table.callbacks import TURN, callback_name, is_own, is_slept_on
from tracer.table.decisions import cancellation_arrivals, is_timed_out, race_words
from tracer.table.sentence import DECISIVE, DETAIL, EVENT, Phrase, Sentence
from tracer.table.source import mentions
from tracer.table.step_text import is_cancelled_unstarted, is_start, step_words
from tracer.table.wording import task_name
from tracer.trace import events as ev
from tracer.trace.display import seconds
from tracer.trace.settlement import ADOPT, tick_of
from tracer.trace.values import TaskRef

WAKES = "wakes {}"
_TIMEOUTS = r"(timeout|timeout_at|wait_for|wait|reschedule|fail_after|move_on_after)\("
RECEIVES = "receives CancelledError"


def tell_enqueue(row: Sentence, job: ev.Enqueue, step: int) -> None:
    index = row.index
    if not job.label:
        _tell_wake_up(row, job, step)
        return
    if job.label in (TURN, "sleep") or row.is_worded(step):
        return
    if job.label == "shield" and type(cancel := row.trace.events[step - 1]) is ev.Cancel:
        wait = row.trace.state_at(step).task(cancel.task).wait
        if (
            wait
            and wait.on
            and type(inner := wait.on[0]) is TaskRef
            and step - 1 not in row.hidden.steps
        ):
            row.say(step, f"leaves the shielded {task_name(row.trace, inner.id)} running", DECISIVE)
        return
    if job.label == "timeout":
        # A library sets timeouts of its own, under any line that calls it.
        if job.due is not None and mentions(index.header, index.spots[step], _TIMEOUTS):
            row.say(step, f"sets a timeout due at {seconds(job.due)}")
        return
    is_shown = _shows(row, job.queue)
    if step > row.span.end and not is_shown and tick_of(index, step) == step + 1:
        return  # A task's end queues it, and the next row shows it running.
    if not (is_own(index, step) or (is_shown and job.queue == "microtasks")):
        return
    if job.due is None:
        row.add_name(step, f"queues {{}} in {job.queue}", lambda: callback_name(index, step))
    elif job.task is None or not is_slept_on(index, step):
        if phrase := row.groups.get("timers"):
            phrase.total += 1
            phrase.words = f"sets {phrase.total:,} timers"
        else:
            row.groups["timers"] = Phrase(step, step_words(row.trace, step), DETAIL, total=1)
            row.phrases.append(row.groups["timers"])


def tell_drop(row: Sentence, drop: ev.Drop, step: int) -> None:
    queued = row.index.enqueued.get(drop.job)
    if queued is not None and is_own(row.index, queued) and not row.is_worded(step):
        row.say(step, step_words(row.trace, step), DECISIVE)


def tell_run(row: Sentence, event: ev.Tick | ev.Run, step: int) -> None:
    if (task := row.index.spots[step].task) is None:
        _tell_callback(row, step)
    elif is_start(row.trace, task, step):
        if not is_cancelled_unstarted(row.index, task):
            row.say(step, "starts on a thread" if task < 0 else "starts", EVENT)
    elif task in row.index.cancels and step in cancellation_arrivals(row.index):
        row.say(step, None if step in row.hidden.steps else RECEIVES, DECISIVE)
    elif type(event) is ev.Tick and is_timed_out(row.index, task, step):
        row.say(step, "stops waiting, as its timeout is over", DECISIVE)
    elif row.span.detail == "line" and type(event) is ev.Tick:
        row.say(step, "resumes")


def _tell_callback(row: Sentence, tick: int) -> None:
    """In the story, a callback's deeds say that it runs. One without code has to say it itself."""
    index = row.index
    queued = index.queued_for(tick)
    job = index.job(queued)
    if words := race_words(row.trace, tick):
        row.say(tick, words, DECISIVE)
    elif job.label == ADOPT:
        row.say(tick, step_words(row.trace, tick), DECISIVE)
    else:
        has_code = is_own(index, queued) or any(s.line for s in index.spots[tick + 1 : tick + 2])
        if row.span.detail != "story" or (job.queue == "microtasks" and not has_code):
            row.say(tick, step_words(row.trace, tick))


def _tell_wake_up(row: Sentence, job: ev.Enqueue, step: int) -> None:
    task, spot, before = job.task, row.index.spots[step], row.trace.events[step - 1]
    if task is None or task == spot.task or task in row.accounted or task in row.hidden.tasks:
        return
    if type(before) is ev.Wait and before.task == task:  # The wait has said it.
        return
    if row.last_words.startswith("releases ") and row.phrases[-1].step >= step - 2:
        row.phrases[-1].words += f" to {task_name(row.trace, task)}"
    elif type(row.trace.events[row.span.end]) is ev.End and not spot.line:
        # That a task's end wakes whoever waits for it is plain from the next row.
        if row.span.detail != "story" or (step > row.span.end and _shows(row, job.queue)):
            row.add_name(step, WAKES, lambda: task_name(row.trace, task))
    elif _shows(row, job.queue) or not row.is_worded(step):
        row.add_name(step, WAKES, lambda: task_name(row.trace, task))


def _shows(row: Sentence, queue: ev.QueueName) -> bool:
    """Whether a row accounts for every job in a queue."""
    return row.span.detail != "story" or any(column.queue == queue for column in row.columns)
