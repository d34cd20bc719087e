"""Lays out the stepper's panes, and redraws them when the cursor moves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.events import ScreenResume
from textual.screen import Screen

from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import Jump, NavigationError
from tracer.navigation.predict.quiz import Quiz
from tracer.trace.errors import TracerError
from tracer.tui import notes, status_line
from tracer.tui.panes.about import About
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
from tracer.tui.styled_text import ROLES, Line, Palette, line_width
from tracer.views.source import docstring

A = TypeVar("A")
P = TypeVar("P", bound=Pane)
_WIDE, _TALL = 170, 34

_DROPPED = "That lies in the steps that were dropped. A larger --last keeps more."


class PaneScreen(Screen[None]):
    COMPONENT_CLASSES = ROLES
    ALLOW_IN_MAXIMIZED_VIEW = "Bar"
    AUTO_FOCUS = "#table"

    def __init__(self, cursor: Cursor) -> None:
        super().__init__()
        self.cursor = cursor
        self.side = ""
        """After a what-if, the header says "old run" or "new run"."""
        self.quiz: Quiz | None = None
        self.note: Note | None = None
        """An open note, such as a diff. It replaces the row's findings until it is closed."""
        self.findings_closed_at: int | None = None
        """The step at which the user closed the findings' note."""
        self.message: Line = []
        """A message that replaces the footer's hints until the next action."""
        self.busy = ""
        """The header's word for background work, such as "playing"."""
        self.edited_file: str | None = None
        """A file whose text on disk is no longer the one shown."""
        self.is_indexed = True
        """This is false while the screen shows only the preview of a long trace."""
        self._palette = Palette(self)
        self._header, self._footer = Bar(self._palette, "header"), Bar(self._palette, "footer")
        self._about = About(self._palette)
        self._is_first_screen = True
        self._run = Container(id="run")
        self._panes: dict[type[Pane], Pane] = {}

    def compose(self) -> ComposeResult:
        # With the classes in place from the start, the first frame is styled and drawn only once.
        self._set_layout_classes(self._note(), update=False)
        self._about.set_text(self._introduction())
        yield self._header
        yield self._about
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
        pane = self._panes[kind] = kind(self.cursor, self._palette, id)
        return pane

    def pane(self, kind: type[P]) -> P:
        pane = self._panes[kind]
        assert isinstance(pane, kind)
        return pane

    @property
    def active(self) -> Pane:
        """The pane that a key acts on. The key may come before that pane has been drawn."""
        self._focused_pane.sync()
        return self._focused_pane

    @property
    def _focused_pane(self) -> Pane:
        return self.focused if isinstance(self.focused, Pane) else self.pane(TablePane)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._recolor))
        self.show_message(" ".join(self.cursor.table.notes))
        self.show()

    def on_screen_resume(self, event: ScreenResume) -> None:
        if not self.stack_updates:
            event.refresh_styles = False  # The first time, all has just been styled.

    def _recolor(self) -> None:
        self._palette.forget()
        for widget in (self._header, self._footer, self._about, *self._panes.values()):
            widget.refresh()

    def on_descendant_focus(self) -> None:
        self.show_bars()

    def on_resize(self) -> None:
        self._set_layout_classes(self._note())
        self.show_bars()

    def on_pane_mouse_action(self, event: Pane.MouseAction) -> None:
        with self.user_action():
            self.jump(event.action())

    @contextmanager
    def user_action(self) -> Iterator[None]:
        """Wrap an action: show its error as a message, and redraw afterwards."""
        self.message, self._is_first_screen = [], False
        try:
            yield
        except (NavigationError, TracerError) as refusal:
            self.show_message(str(refusal))
        self.show()

    def show_message(self, text: str) -> None:
        """Show a message in the footer, or in the note pane if it is too long."""
        self.message = [(f" {text}", "strong")] if text else []
        if line_width(self.message) > self.app.size.width:
            self.message = []
            self.note = Note("answer", "Note", [(line, "") for line in text.split("\n")])

    def ask(self, question: str, then: Callable[[str], None], names: Sequence[str] = ()) -> None:
        from tracer.tui.dialogs.prompt import Prompt

        self.open(Prompt(question, names), lambda text: then(text) if text else None)

    def open(self, dialog: Screen[A], then: Callable[[A | None], None] | None = None) -> None:
        """Open a dialog. The app waits for it to mount, so that keys typed ahead reach it."""
        self.app.call_next(self.app.push_screen(dialog, then))

    def move(self, jump: Jump) -> None:
        """Make an ordinary move. In predict mode a question may come first."""
        self.go_to(self.quiz.approach(jump) if self.quiz else jump)

    def jump(self, jump: Jump | None) -> None:
        """Jump to a step, and remember the present one for the `b` key."""
        if jump is None:
            return
        if jump.step > self.cursor.last_shown:
            raise NavigationError("That lies ahead. Step on to it, or press p to stop predicting.")
        if jump.step != self.cursor.step and (jump.reason or not jump.whole_row):
            self.cursor.remember()
        self.go_to(jump)

    def go_to(self, jump: Jump) -> None:
        if jump.whole_row:
            self.cursor.arrive(jump.step)
        else:
            self.cursor.go(jump.step)
        self.note = None
        is_dropped = jump.step < self.cursor.trace.header.checkpoint and not jump.whole_row
        self.show_message(_DROPPED if is_dropped else jump.reason)

    def replace_preview(self, cursor: Cursor) -> None:
        """Switch from the preview to the whole trace, and keep the row."""
        cursor.go_to_row(cursor.table.row_at(self.cursor.row.first))
        cursor.go_to_first_finding()
        self.cursor, self.is_indexed = cursor, True
        self.show()

    def show(self) -> None:
        note = self._note()
        if note is None and self.focused is self.pane(NotePane):
            self.minimize()
            self.set_focus(self.pane(TablePane))
        self.pane(NotePane).set_note(note)
        self._about.set_text(self._introduction())
        self._set_layout_classes(note)
        for pane in self._panes.values():
            pane.show(self.cursor)
        self.show_bars()

    def _set_layout_classes(self, note: Note | None, update: bool = True) -> None:
        """Set the classes by which the stylesheet lays the screen out."""
        cursor, (width, height) = self.cursor, self.app.size
        classes = {
            "wide": width >= _WIDE,
            "tall": height >= _TALL,
            "short": height < _TALL,
            "finding": note is not None and note.kind == "finding",
            "comparing": note is not None and note.kind in ("failure", "diff"),
            "asking": note is not None and note.kind == "question" and cursor.hides_queues,
            "showing-history": cursor.open_history is not None,
        }
        self.update_classes(classes, update, animate=False)
        outputs = cursor.trace.index.outputs
        is_silent = not outputs or (height < _TALL and outputs[0] > cursor.step)
        self._run.update_classes({"silent": is_silent}, update, animate=False)

    def _introduction(self) -> list[str]:
        """Give the program's docstring, if this is the first screen or the first row."""
        is_start = self._is_first_screen or self.cursor.row.position == 0
        if not is_start or self.quiz or self.note or self.findings_closed_at == self.cursor.step:
            return []
        paragraphs = docstring(self.cursor.trace.header.sources[0]).paragraphs
        return paragraphs[: 1 if self.cursor.findings and self.app.size.height < _TALL else None]

    def _note(self) -> Note | None:
        if self.quiz and self.quiz.question:
            return notes.question_note(self.quiz.question)
        if (
            self.note is None
            and self.findings_closed_at != self.cursor.step
            and self.cursor.findings
        ):
            return notes.finding_note(self.cursor.trace, self.cursor.findings)
        return self.note

    def show_bars(self) -> None:
        width = self.app.size.width
        place = status_line.position(self.cursor, width, is_indexed=self.is_indexed)
        self._header.set_text(status_line.run_summary(self.cursor, self._modes()), place)
        if self.message:
            self._footer.set_text(self.message, [])
        elif self.edited_file and not self.busy:
            notice = f" {self.edited_file} has been edited since this run."
            self._footer.set_text([(notice, "changed")], status_line.hints("r run again", width))
        else:
            always = status_line.hints("? help,q quit", width)
            self._footer.set_text(
                status_line.hints(self._hints(), width - line_width(always)), always
            )

    def _modes(self) -> list[str]:
        cursor, quiz = self.cursor, self.quiz
        return [
            self.busy if self.is_indexed else "reading the rest…",
            f"predicting: {quiz.right} of {quiz.asked} right" if quiz else "",
            ""
            if cursor.followed is None
            else f"following {cursor.trace.task_names[cursor.followed]}",
            self.side,
        ]

    def _hints(self) -> str:
        if self.quiz and self.quiz.question:
            return f"1-{len(self.quiz.question.choices)} answer,→ show me,p stop predicting"
        if self.quiz and self.note:
            return "→ go on,p stop predicting,tab panes"
        if self._focused_pane is not self.pane(TablePane):
            return f"{self._focused_pane.HINTS},tab next pane"
        if self.note and self.note.kind == "failure":
            return "r run again,esc close"
        if self.side:
            return "←→ step,o other run,= where they part,w what if,tab panes"
        if self.has_class("finding"):
            return "←→ step,m read all,y why,T tasks,V variables,esc close"
        if self.cursor.followed is not None:
            return "←→ step in this task,f stop following,y why,b back,tab panes"
        return TablePane.HINTS
