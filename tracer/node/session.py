"""One run of a JavaScript or TypeScript program, from its source to its trace."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec
from msgspec.structs import replace

from tracer.loop.conditions import Conditions
from tracer.loop.observer import Halt
from tracer.node.interrupts import offering_ctrl_c
from tracer.node.modules import Modules
from tracer.node.parameters import find_parameters
from tracer.node.process import Agent, Message, find_node, settings_of
from tracer.node.timers import Timers, Wake
from tracer.recording.journal import Journal
from tracer.recording.limits import INTERRUPTED, READER_LEFT, Limits
from tracer.runner.parameters import choose
from tracer.runner.program import Program
from tracer.runner.stops import Interrupted
from tracer.trace import events as ev
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding, Header, Outside
from tracer.trace.model import Trace

if TYPE_CHECKING:
    from tracer.findings.spins.cycle import Cycle
    from tracer.node.endings import Endings
    from tracer.node.long_runs import Patience
    from tracer.node.outside import Change, NodeContacts
    from tracer.node.spins import Spins
    from tracer.recording.window import Window

_FEWEST_REPEATED = 1_500
_SHORT_RUN = 25_000


class NodeSession:
    """Has Node run the program, and answers the agent's requests. Each is a method `_on_NAME`.

    What only some runs need is imported when they do: the whole of a short run takes about as long
    as those imports would.
    """

    def __init__(
        self,
        program: Program,
        params: Mapping[str, object] | None = None,
        *,
        argv: Sequence[str] = (),
        limits: Limits | None = None,
        conditions: Conditions | None = None,
        echo: bool = False,
        record: bool = True,
    ) -> None:
        self.program, self.argv, self.echo = program, tuple(map(str, argv)), echo
        self.limits, self.conditions = limits or Limits(), conditions or Conditions()
        self.parameters = choose(find_parameters(program), params or {})
        self.journal, self.timers = Journal(), Timers()
        self.has_read_clock = False
        self.live = (
            Outside(program.name, 0, "--clock real") if self.conditions.clock == "real" else None
        )
        self._node = find_node(program.name)
        self._modules = Modules(self._node, program, self.parameters, self.limits)
        self._schedule: str | None = None
        self._outside: Outside | None = None
        self._record = record
        self._has_exited = self._is_server = self._asks_user = self._takes_sigint = False
        self._printed = self._turns = 0
        self._unseen = self._all_seen_from = self._next_look = 0

    @property
    def error(self) -> BaseException | None:
        return self.journal.error

    def note_schedule(self, token: str | None) -> None:
        self._schedule = token

    def run(self, *plugins: Callable[[Any], AbstractContextManager[object]]) -> Trace:
        """Run the program once, within these plugins."""
        with ExitStack() as stack:
            for plugin in plugins:
                stack.enter_context(plugin(self))
            settings = settings_of(self.program, self.argv, self.limits, self.conditions)
            settings["choosesSleeps"] = self.timers.chooser is not None
            agent = Agent(self._node, settings, echo=self.echo)
            with agent.running(), offering_ctrl_c(lambda: self._pass_on(agent)), suppress(Halt):
                self._serve(agent)
            self.journal.close()
        if self._record and self.journal.step >= self.limits.last:
            self._window.finish()
        trace = self.trace()
        if isinstance(self.error, KeyboardInterrupt):
            raise Interrupted(trace) from None
        if self.error:
            raise self.error
        return trace

    def trace(self) -> Trace:
        """The run so far."""
        journal, modules = self.journal, self._modules
        header = Header(
            self.program.name,
            tuple(modules.sources),
            tuple(modules.functions),
            tuple(self.parameters),
            self.argv,
            self._schedule,
            tuple(replace(each, step=journal.index(each.step)) for each in journal.findings),
            self._outside,
            journal.exit_status,
            live=self.live,
            dropped=journal.dropped,
            checkpoint=journal.checkpoint,
            language="javascript",
        )
        return Trace(header, journal.events[:], dict(os.environ))

    def announce(self, message: str) -> None:
        from tracer.runner.contacts import to_terminal

        to_terminal(message)

    def stop(self, message: str) -> NoReturn:
        """End the run here, with a `limit` finding unless the user has stopped a server."""
        if self._is_server and self.live and message.startswith("stopped by"):
            self.journal.halt()
        self._halt(self._endings().stop("limit", message))

    def _report(self, finding: Finding) -> None:
        """The finding's step is one of the trace so far, which may yet lose its start."""
        self.journal.report(replace(finding, step=finding.step + self.journal.offset))

    def _halt(self, finding: Finding) -> NoReturn:
        self._report(finding)
        self.journal.halt()

    def _serve(self, agent: Agent) -> None:
        try:
            self._modules.load(self.program.path)
            for message in agent.messages():
                self._hear(message)
                name, *arguments = message.request
                answer = getattr(self, f"_on_{name}")(*arguments)
                if message.waits:
                    agent.answer(answer)
            if not self._has_exited:
                agent.kill()
            status = agent.wait()
            if status == -signal.SIGINT:
                raise KeyboardInterrupt
        except KeyboardInterrupt as interrupt:
            agent.kill()
            self.journal.error = interrupt
            self.stop(INTERRUPTED)
        if not self._has_exited:
            self._halt(self._endings().death(status))

    def _pass_on(self, agent: Agent) -> bool:
        """Give Ctrl-C to the program if it listens for it, and say whether it does."""
        if self._takes_sigint:
            agent.interrupt()
        return self._takes_sigint

    def _hear(self, message: Message) -> None:
        journal = self.journal
        message.add_steps_to(journal)
        if not self.live:
            self.timers.hear(message.timers)
        if message.unseen != self._unseen:
            self._unseen, self._all_seen_from = message.unseen, journal.step
        if (most := self.limits.steps) and journal.step + 1 >= most:
            del journal.events[most - journal.offset :]
            self.stop(f"stopped after {most:,} steps (--max-steps)")
        if len(journal.events) >= journal.next_check:
            journal.check()
            if journal.step >= _SHORT_RUN:
                self._window.check()
                if not (self.live or most):
                    self._patience.check(self._turns)

    @cached_property
    def _window(self) -> Window:
        from tracer.node.long_runs import NodeWindow

        return NodeWindow(self.journal, self._modules, self.limits.last, is_wanted=self._record)

    @cached_property
    def _patience(self) -> Patience:
        from tracer.node.long_runs import Patience

        return Patience(self.journal, self._modules, self.timers, self.stop, self.announce)

    def _endings(self) -> Endings:
        from tracer.node.endings import Endings

        return Endings(self.trace(), self._modules, self.program.root)

    # Loading and printing

    def _on_refuse(self, problem: str) -> NoReturn:
        self.journal.refuse(TracerError(f"{self.program.name} {problem}"))

    def _on_load(self, path: str) -> dict[str, str]:
        try:
            module = self._modules.load(Path(path))
        except TracerError as error:
            return {"error": str(error)}
        except OSError as error:
            return {"error": f"cannot read {path}: {error.strerror}"}
        return {"code": module.code, "format": "module" if module.is_es_module else "commonjs"}

    def _on_flush(self) -> None:
        pass

    def _on_print(self) -> None:
        output = self.journal.events[-1]
        assert type(output) is ev.Output
        self._printed += len(data := output.text.encode())
        if (most := self.limits.output) and self._printed > most:
            self.journal.events.pop()
            self.stop(f"stopped after {most:,} bytes of output (--max-output)")
        if self.echo or self._asks_user:  # Someone who is to type an answer needs the question.
            stream = sys.stdout if self.echo and not output.stderr else sys.stderr
            try:
                stream.buffer.write(data)
                stream.flush()
            except BrokenPipeError:
                self.stop(READER_LEFT)
        self._on_check()

    # Time

    def _on_sleep(self, task: int, line: int, written: int) -> int:
        assert self.timers.chooser
        return self.timers.chooser.begin_sleep(task, line, written)

    def _on_race(self, zero_timer: int) -> Wake:
        return self.timers.race(zero_timer)

    def _on_is_overdue(self) -> bool:
        return self.timers.is_overdue()

    def _on_check(self) -> None:
        """The program is at work. Only a spin that keeps the loop from turning is told here."""
        if cycle := self._repetition():
            queues = {step.queue for step in cycle.steps if type(step) is ev.Enqueue}
            if queues <= {"microtasks", "next-tick"}:
                self._halt(self._spins.finding(cycle))

    def _on_idle(self) -> Wake:
        self._turns += 1
        self.timers.rest()
        if cycle := self._repetition():
            jobs = (step.job for step in self.journal.events[-1000:] if type(step) is ev.Enqueue)
            if min(self.timers.pending) >= next(jobs):
                self._halt(self._spins.finding(cycle))
        return self.timers.jump()

    def _on_turns(self, immediates: int, is_busy: bool) -> Wake:
        """The loop has turned without a rest. `is_busy`: some work outside it may yet end."""
        self._turns, self._next_look = self._turns + immediates, 0
        if is_busy or not (cycle := self._repetition()):
            return self.timers.charge(immediates)
        if not self.timers.pending:
            self._halt(self._spins.finding(cycle))
        return self.timers.jump()

    def _on_paced(self, elapsed: int, file: int, line: int) -> Wake:
        path = self._modules.sources[file].path
        self._outside = self._outside or Outside(path, line, "work outside the event loop")
        return self.timers.pace(elapsed)

    def _repetition(self) -> Cycle | None:
        """Long runs are looked at ever more rarely, except when the loop turns on immediates."""
        steps = self.journal.step
        if steps < max(self._all_seen_from + _FEWEST_REPEATED, self._next_look):
            return None
        self._next_look = steps + min(steps // 4, 100_000)
        return self._spins.proven(self.journal.events)

    @cached_property
    def _spins(self) -> Spins:
        from tracer.node.spins import Spins

        return Spins(self._modules, self.trace)

    # The outside

    @cached_property
    def _contacts(self) -> NodeContacts:
        from tracer.node.outside import NodeContacts

        return NodeContacts(self.conditions, self.journal, self.announce)

    def _on_outside(self, use: str, what: str, has_drawn: bool, file: int, line: int) -> Change:
        contacts = self._contacts
        contacts.place = self._modules.sources[file].path, line or 1
        contacts.skipped, contacts.has_drawn = self.timers.skipped, has_drawn
        change = contacts.hear(use, what)
        self._asks_user |= what == "/dev/stdin" and os.isatty(0)
        self.live = contacts.live or self.live
        return change

    def _on_listen(self) -> None:
        self._is_server = True

    def _on_sigint(self, has_listener: bool) -> None:
        self._takes_sigint = has_listener

    # The end

    def _on_crash(self, given: object) -> None:
        from tracer.node.endings import Crash

        crash, endings = msgspec.convert(given, Crash), self._endings()
        crash.rejected = crash.rejected and self.journal.index(crash.rejected)
        if crash.may_be_syntax and (found := self._modules.syntax_error(self.journal.events)):
            if found[0] == 0:
                self.journal.refuse(TracerError(f"{self.program.name}:{found[1]}: {found[2]}"))
            self._report(endings.syntax_error(*found))
        else:
            self._report(endings.crash(crash))

    def _on_drained(self, given: list[object]) -> None:
        if not given:
            return
        from tracer.findings.unsettled import Pending, unsettled_finding

        pending, outline = msgspec.convert(given, list[Pending]), self._modules.outline
        finding = unsettled_finding(
            self.trace(), pending, lambda at: outline(at.file).is_runner(at.line)
        )
        if finding:
            self._report(finding)

    def _on_exit(self, status: int, has_read_clock: bool) -> None:
        self._has_exited, self.has_read_clock = True, has_read_clock
        self.journal.exit_status = status or None
