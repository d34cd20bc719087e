"""`wrong-loop`: an asyncio object is used from another thread, or on a second event loop."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from traceback import walk_stack
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from tracer.classes import module_of
from tracer.findings.detector import Deferred, Detector, Results
from tracer.findings.run import RunView
from tracer.findings.wording import Words, headline, shown
from tracer.loop.clock import package_of
from tracer.loop.patches import table
from tracer.loop.patches.mechanism import Patch
from tracer.recording.asyncio_adapter.endpoints import library_frames, variables
from tracer.recording.asyncio_adapter.records import TaskRecord, record_of
from tracer.recording.places import Place

if TYPE_CHECKING:
    from tracer.recording.asyncio_adapter.tasks import Tasks

_BOUND = "is bound to a different event loop"
_UNSAFE = "Non-thread-safe operation invoked"
"""The start of what asyncio raises, in debug mode only, at a call from another thread."""
_FAILURES = {
    "attached to a different loop": "a future or a task of another event loop is awaited here",
    "belongs to a different loop": "a future or a task of another event loop is used here",
    "Event loop is closed": "this uses an object whose event loop has been closed",
}
"""What asyncio's other errors mean when a task on a running loop gets them, by their words."""
_CLASSES = ("Queue", "Event", "Lock", "Semaphore", "Condition", "Barrier", "Task", "StreamWriter")
_REMEDY = "make the object inside the asyncio.run that uses it, or run everything on one loop"


class WrongLoop(Detector):
    def __init__(self, run: RunView, tasks: Tasks) -> None:
        self._run = run
        self._tasks = tasks
        self._starts: WeakKeyDictionary[Any, Place | None] = WeakKeyDictionary()
        """The line that first ran each loop."""
        self._found: list[Deferred] = []

    def patches(self) -> Iterator[Patch]:
        yield table.LOOP_BINDING.using(lambda _: self._binding_error)

    def loop_started(self, loop: object) -> Results:
        if loop not in self._starts:
            self._starts[loop] = self._run.places.here()
        return ()

    def wrong_thread(self, callback: object, args: tuple[object, ...]) -> Results:
        run, stack = self._run, self._run.places.running()
        woken = record_of(getattr(callback, "__self__", None)) or self._waiter_of(args)
        waits_at = woken and run.places.innermost(woken.coroutine)
        place = stack[-1] if stack else waits_at
        if run.is_over or not place or not (used := _used_object(run, args)):
            return

        def wording(words: Words) -> list[str]:
            wakes = [f"it wakes {words.name(woken)}, which waits at {waits_at}"] if waits_at else []
            return [
                f"{used} is used from another thread than its loop's, which is not thread-safe",
                *map(shown, stack[-4:]),
                *wakes,
                "plain asyncio does not wake the loop for such a call, so the program may hang",
                "use loop.call_soon_threadsafe or asyncio.run_coroutine_threadsafe",
            ]

        yield Deferred("wrong-loop", place, run.step, wording, explains=_UNSAFE)

    def _waiter_of(self, args: tuple[object, ...]) -> TaskRecord | None:
        """The task that awaits a future by way of a callback, as in `wait_for` or `gather`."""
        if not (args and asyncio.isfuture(future := args[0])):
            return None
        for task in [*self._tasks.live.values()]:
            live = task.task()
            held = [*getattr(getattr(live, "_fut_waiter", None), "_children", ())]
            for frame in library_frames(task.coroutine, self._run.files):
                for value in variables(frame).values():
                    held += value if type(value) is set else [value]
            if any(each is future for each in held):
                return task
        return None

    def task_failed(self, task: TaskRecord, error: BaseException) -> Results:
        text = headline(error) if type(error) is RuntimeError else ""
        phrase = next((phrase for phrase in _FAILURES if phrase in text), None)
        if phrase and not any(child.outcome == "raised" for child in task.children):
            path = self._run.places.of_error(error)
            place = path[-1] if path else task.origin or self._run.places.top
            lines = [_FAILURES[phrase], *map(shown, path[-4:]), *self._loops(None), _REMEDY]
            yield Deferred("wrong-loop", place, self._run.step, lambda _: lines, explains=phrase)

    def check(self) -> Results:
        found, self._found = self._found, []
        return found

    run_ended = check

    def _binding_error(self, message: str) -> RuntimeError:
        """Stands in for `RuntimeError` where a lock or a queue refuses a second loop."""
        run, obj = self._run, sys._getframe(1).f_locals["self"]
        stack, task = run.places.running(), self._tasks.current
        if not run.is_over and (place := stack[-1] if stack else task and task.origin):
            name = next(c.__name__ for c in type(obj).__mro__ if module_of(c).startswith("asyncio"))
            lines = [
                f"an asyncio.{name} is used on a second event loop, so it raises RuntimeError",
                *map(shown, stack[-4:]),
                *self._loops(obj._loop),
                _REMEDY,
            ]
            finding = Deferred("wrong-loop", place, run.step, lambda _: lines, explains=_BOUND)
            self._found.append(finding)
        return RuntimeError(message)

    def _loops(self, first: Any) -> Iterator[str]:
        """Evidence of where the object's own loop and the running one were started."""
        if first is not None and (place := self._starts.get(first)):
            state = "has been closed since" if first.is_closed() else "is still open"
            yield f"it belongs to the loop that was run at {place}, which {state}"
        if place := self._starts.get(asyncio.get_running_loop()):
            yield f"this loop was run at {place}"


def _used_object(run: RunView, args: tuple[object, ...]) -> str | None:
    """What this thread has called. None in a finalizer, which any thread may happen to run."""
    used = "an asyncio.Future" if args and asyncio.isfuture(args[0]) else "the event loop"
    is_below_user = True
    for frame, _ in walk_stack(sys._getframe()):
        owner, _, function = frame.f_code.co_qualname.partition(".")
        if function == "__del__":
            return None
        is_below_user &= frame.f_code.co_filename not in run.files
        if is_below_user and owner in _CLASSES and package_of(frame) in ("asyncio", "tracer"):
            used = f"an asyncio.{owner}"
    return used
