"""The parts that record one run, wired together for the adapters of asyncio and `tracer.js`."""

from collections.abc import Container
from itertools import count

from tracer.loop.scheduler import Scheduler
from tracer.recording.callback_sites import CallbackSites
from tracer.recording.heap.collector import Collector
from tracer.recording.heap.heap import Heap
from tracer.recording.hooks.objects import Hooks
from tracer.recording.hooks.pacing import Pacer
from tracer.recording.hooks.switch import Idle, Switch
from tracer.recording.journal import Journal
from tracer.recording.limits import Limits
from tracer.recording.places import Places
from tracer.recording.threads import ThreadSteps
from tracer.recording.window import Window
from tracer.trace.events import SCRIPT


class Recorder:
    """`modules` names the user's modules. Unless `records_state`, no line or variable is kept."""

    def __init__(
        self, places: Places, modules: Container[str], limits: Limits, *, records_state: bool
    ) -> None:
        self.places = places
        self.callback_sites = CallbackSites(places.files)
        self.records_state = records_state
        self.scheduler = Scheduler()
        self.journal = Journal()
        self.heap = Heap(self.journal, limits, modules)
        self.collector = Collector(self.heap, self.journal)
        self.switch = Switch()
        self.pacer = Pacer(self.journal, self.collector, self.switch)
        self.hooks = hooks = Hooks(self.journal, self.heap, self.pacer)
        self.window = Window(
            self.journal,
            hooks.functions,
            lambda: self.heap.census(hooks.live_scopes()),
            limits.last if records_state else None,
        )
        self.journal.watchers.append(self.window.check)
        self.threads = ThreadSteps(self.journal, self.scheduler, hooks.name_of, self.window.check)
        hooks.on_other_thread = self.on_other_thread
        self._other_hooks = hooks.for_other_threads(self.threads.add)
        self.switch.use(Idle(), self._other_hooks)
        self.task_numbers = count(SCRIPT + 1)
        self.js_tasks: list[int | None] = [None]
        """The `tracer.js` tasks that are running, innermost last."""

    def on_other_thread(self) -> Hooks:
        """From now on, each step is written for the thread that takes it."""
        self.heap.add, self.heap.has_threads = self.threads.add, True
        self.switch.split()
        return self._other_hooks

    def release(self) -> None:
        """Instrumented code holds its hooks unseen by the collector, so cut the way back to it."""
        self.switch.use(Idle(), Idle())
        self.heap.close()
        self.hooks.on_exception = lambda _: None
        self.window.before_drop = lambda: None
        for held in (self.journal.watchers, self.hooks.active):
            held.clear()
