"""The screen's layout, and keeping it in step with the walk. The actions are in `screen`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.events import ScreenResume
from textual.screen import Screen

from tracer.trace.errors import TracerError
from tracer.tui import bars, notes
from tracer.tui.navigation.jump import Jump, Nowhere
from tracer.tui.navigation.quiz import Quiz
from tracer.tui.navigation.walk import Walk
from tracer.tui.panes.bar import Bar
from tracer.tui.panes.history import HistoryPane
from tracer.tui.panes.lanes import LanesPane
from tracer.tui.panes.note import Note, NotePane
from tracer.tui.panes.output import OutputPane
from tracer.tui.panes.pane import Pane
from tracer.tui.panes.source import SourcePane
from tracer.tui.panes.state import StatePane
from tracer.tui.panes.table import TablePane
from tracer.tui.panes.tasks import TasksPane
from tracer.tui.spans import ROLES, Line, Palette, line_width

A = TypeVar("A")
P = TypeVar("P", bound=Pane)
_WIDE, _TALL = 170, 34


class PaneScreen(Screen[None]):
    COMPONENT_CLASSES = ROLES
    ALLOW_IN_MAXIMIZED_VIEW = "Bar"
    AUTO_FOCUS = "#table"

    def __init__(self, walk: Walk) -> None:
        super().__init__()
        self.walk = walk
        self.side = ""
        """Which of two compared runs this is."""
        self.quiz: Quiz | None = None
        self.note: Note | None = None
        """A diff or an answer. It takes the place of the row's findings until it is closed."""
        self.closed_at: int | None = None
        """The step at which the findings were put away."""
        self.message: Line = []
        """What the footer says in place of its hints, until the next action."""
        self.busy = ""
        """What goes on in the background."""
        self.is_whole = True
        """False while the walk is of a long trace's first steps only."""
        self._palette = Palette(self)
        self._header, self._footer = Bar(self._palette, "header"), Bar(self._palette, "footer")
        self._run = Container(id="run")
        self._panes: dict[type[Pane], Pane] = {}

    def compose(self) -> ComposeResult:
        # With the classes in place from the start, the first frame is styled and drawn only once.
        self._classify(self._note(), update=False)
        yield self._header
        with Container(id="body"):
            with Container(id="code"):
                yield self._new(SourcePane, "source")
                yield self._new(StatePane, "state")
            yield self._new(TablePane, "table")
            with self._run:
                yield self._new(LanesPane, "lanes")
                yield self._new(HistoryPane, "history")
                yield self._new(TasksPane, "tasks")
                yield self._new(OutputPane, "output")
        yield self._new(NotePane, "note")
        yield self._footer

    def _new(self, kind: type[Pane], id: str) -> Pane:
        pane = self._panes[kind] = kind(self.walk, self._palette, id)
        return pane

    def pane(self, kind: type[P]) -> P:
        pane = self._panes[kind]
        assert isinstance(pane, kind)
        return pane

    @property
    def active(self) -> Pane:
        """The pane that a key acts on. The key may come before that pane has been drawn."""
        self._focused_pane.catch_up()
        return self._focused_pane

    @property
    def _focused_pane(self) -> Pane:
        return self.focused if isinstance(self.focused, Pane) else self.pane(TablePane)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._recolor))
        self.say(" ".join(self.walk.table.notes))
        self.show()

    def on_screen_resume(self, event: ScreenResume) -> None:
        if not self.stack_updates:
            event.refresh_styles = False  # The first time, all has just been styled.

    def _recolor(self) -> None:
        self._palette.forget()
        for widget in (self._header, self._footer, *self._panes.values()):
            widget.refresh()

    def on_descendant_focus(self) -> None:
        self.show_bars()

    def on_resize(self) -> None:
        self._classify(self._note())
        self.show_bars()

    def on_pane_acted(self, event: Pane.Acted) -> None:
        with self.acting():
            self.jump(event.action())

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Around every action: say why it led nowhere, and show whatever it changed."""
        self.message = []
        try:
            yield
        except (Nowhere, TracerError) as refusal:
            self.say(str(refusal))
        self.show()

    def say(self, text: str) -> None:
        """In the footer, or in the note pane if it is too long for that."""
        self.message = [(f" {text}", "strong")] if text else []
        if line_width(self.message) > self.app.size.width:
            self.message = []
            self.note = Note("answer", "Note", [(line, "") for line in text.split("\n")])

    def ask(self, question: str, then: Callable[[str], None], names: Sequence[str] = ()) -> None:
        from tracer.tui.dialogs.prompt import Prompt

        self.open(Prompt(question, names), lambda text: then(text) if text else None)

    def open(self, dialog: Screen[A], then: Callable[[A | None], None] | None = None) -> None:
        """The app waits until the dialog is there, so that it gets what is typed ahead."""
        self.app.call_next(self.app.push_screen(dialog, then))

    def move(self, jump: Jump) -> None:
        """An ordinary step, which a question may hold up."""
        if allowed := self.quiz.approach(jump) if self.quiz else jump:
            self.land(allowed)

    def jump(self, jump: Jump | None) -> None:
        """A leap, from which one key returns."""
        if jump is None:
            return
        if jump.step > self.walk.last_shown:
            raise Nowhere("That lies ahead. Step on to it, or press p to stop predicting.")
        if jump.step != self.walk.step and (jump.reason or not jump.whole_row):
            self.walk.remember()
        self.land(jump)

    def land(self, jump: Jump) -> None:
        if jump.whole_row:
            self.walk.arrive(jump.step)
        else:
            self.walk.go(jump.step)
        if self.quiz:
            self.quiz.question = None
        self.note = None
        self.say(jump.reason)

    def take_whole(self, walk: Walk) -> None:
        """The whole trace takes the place of its first steps."""
        walk.go_to_row(walk.table.row_at(self.walk.row.first))
        walk.go_to_first_finding()
        self.walk, self.is_whole = walk, True
        self.show()

    def show(self) -> None:
        note = self._note()
        if note is None and self.focused is self.pane(NotePane):
            self.minimize()
            self.set_focus(self.pane(TablePane))
        self.pane(NotePane).tell(note)
        self._classify(note)
        for pane in self._panes.values():
            pane.show(self.walk)
        self.show_bars()

    def _classify(self, note: Note | None, update: bool = True) -> None:
        """Set the classes by which the stylesheet lays the screen out."""
        walk, (width, height) = self.walk, self.app.size
        classes = {
            "wide": width >= _WIDE,
            "tall": height >= _TALL,
            "short": height < _TALL,
            "finding": note is not None and note.kind == "finding",
            "comparing": note is not None and note.kind in ("failure", "diff"),
            "tracing": walk.traced is not None,
        }
        self.update_classes(classes, update, animate=False)
        outputs = walk.trace.index.outputs
        is_silent = not outputs or (height < _TALL and outputs[0] > walk.step)
        self._run.update_classes({"silent": is_silent}, update, animate=False)

    def _note(self) -> Note | None:
        if self.quiz and self.quiz.question:
            return notes.question_note(self.quiz.question)
        if self.note is None and self.closed_at != self.walk.step and self.walk.findings:
            return notes.finding_note(self.walk.trace, self.walk.findings)
        return self.note

    def show_bars(self) -> None:
        width = self.app.size.width
        place = bars.place_words(self.walk, width, is_whole=self.is_whole)
        self._header.say(bars.run_words(self.walk, self._modes()), place)
        if self.message:
            self._footer.say(self.message, [])
        else:
            always = bars.hints("? help,q quit", width)
            self._footer.say(bars.hints(self._hints(), width - line_width(always)), always)

    def _modes(self) -> list[str]:
        walk, quiz = self.walk, self.quiz
        return [
            self.busy if self.is_whole else "reading the rest…",
            f"predicting: {quiz.right} of {quiz.asked} right" if quiz else "",
            "" if walk.followed is None else f"following {walk.trace.task_names[walk.followed]}",
            self.side,
        ]

    def _hints(self) -> str:
        if self.quiz and self.quiz.question:
            return f"1-{len(self.quiz.question.choices)} answer,→ show me,p stop predicting"
        if self._focused_pane is not self.pane(TablePane):
            return f"{self._focused_pane.HINTS},tab next pane"
        if self.note and self.note.kind == "failure":
            return "r run again,esc close"
        if self.side:
            return "←→ step,o other run,= where they part,w what if,tab panes"
        if self.has_class("finding"):
            return "←→ step,y why,T tasks,V variables,c created,esc close"
        if self.walk.followed is not None:
            return "←→ step in this task,f stop following,y why,b back,tab panes"
        return TablePane.HINTS
