"""Text that needs room: a finding, a diff, a question and its answer."""

from typing import Literal

from msgspec import Struct

from tracer.trace.display import safe
from tracer.tui.panes.pane import Pane
from tracer.tui.spans import Line, Span
from tracer.views.terminal import wrap

_NARROWEST = 20
_DEEPEST_INDENT = 12


class Note(Struct, frozen=True):
    """Each paragraph has one role. A short screen makes room for the first three kinds."""

    kind: Literal["finding", "failure", "diff", "question", "answer"]
    title: str
    paragraphs: list[Span]


class NotePane(Pane):
    HINTS = "↑↓ scroll,m larger or smaller,esc close"
    note: Note | None = None

    def tell(self, note: Note | None) -> None:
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
        more = "  (m for more)" if self.count > self.room and not self.is_maximized else ""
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
