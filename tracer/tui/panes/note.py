"""The note pane, for longer text: a finding, a diff, a question or its answer."""

from typing import Literal

from msgspec import Struct

from tracer.trace.display import safe
from tracer.tui.panes.pane import Pane
from tracer.tui.styled_text import Line
from tracer.views.source import Span
from tracer.views.terminal import wrap

_NARROWEST = 20
_DEEPEST_INDENT = 12


class Note(Struct, frozen=True):
    """The note pane's content. Its `kind` decides the screen's layout."""

    kind: Literal["finding", "failure", "diff", "question", "answer"]
    title: str
    paragraphs: list[Span]


class NotePane(Pane):
    HINTS = "↑↓ scroll,m larger or smaller,esc close"
    note: Note | None = None

    def set_note(self, note: Note | None) -> None:
        if note != self.note:
            self.note, self.selected, self.top = note, 0, 0
            self.display = note is not None
            self.set_class(note is not None and note.kind in ("finding", "failure"), "fault")
            self.refresh(layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._wrapped(width))

    def read(self) -> str:
        self._lines = self._wrapped(self.size.width)
        self.count = len(self._lines)
        more = "  (m for more)" if self.count > self.page_height and not self.is_maximized else ""
        return self.note.title + more if self.note else ""

    def line(self, position: int) -> Line:
        return [(" ", ""), self._lines[position]]

    def _wrapped(self, width: int) -> list[Span]:
        lines = []
        for text, role in self.note.paragraphs if self.note else ():
            words = safe(text.expandtabs()).lstrip(" ")
            indent = " " * min(len(text) - len(text.lstrip(" ")), _DEEPEST_INDENT)
            hanging = indent and indent + "  "
            first, *rest = wrap(words, max(width - 2, _NARROWEST) - len(hanging))
            lines += [(indent + first, role), *((hanging + part, role) for part in rest)]
        return lines
