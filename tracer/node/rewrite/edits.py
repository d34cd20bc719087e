"""Changes to a source text, by the byte offsets of its syntax tree."""

from operator import itemgetter

from tree_sitter import Node

from tracer.trace.languages.javascript_syntax import end_of, line_of

HOOKS = "$tracer$"
"""The global through which rewritten code calls the agent, and the start of each added name."""


class Unreadable(Exception):
    """A file has syntax that is wrong, or that tracer cannot rewrite."""

    def __init__(self, node: Node, problem: str, *, is_invalid: bool = False) -> None:
        super().__init__(problem)
        self.line, self.is_invalid = line_of(node), is_invalid


class Edits:
    """Edits at one offset apply in the order in which they were made."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._edits: list[tuple[int, int, str]] = []

    def insert(self, at: int, text: str) -> None:
        self._edits.append((at, at, text))

    def replace(self, start: int, end: int, text: str = " ") -> None:
        """The line breaks of the old text follow the new."""
        self._edits.append((start, end, text + "\n" * self._source.count(b"\n", start, end)))

    def remove(self, node: Node, text: str = " ") -> None:
        self.replace(node.start_byte, end_of(node), text)

    def result(self) -> bytes:
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=itemgetter(0)):
            pieces += [self._source[done:start], text.encode()]
            done = max(done, end)
        return b"".join([*pieces, self._source[done:]])
