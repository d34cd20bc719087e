"""Reads from a program's source what its steps leave unsaid."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import compress, count
from operator import attrgetter

from tracer.trace.display import safe
from tracer.trace.header import Header
from tracer.trace.index import Spot

_LONGEST_LINE = 400
_LONGEST_STATEMENT = 6
_HANDLER = re.compile(r"\s*(?:except\b\*?(?P<caught>[^:#]*)|(?:\}\s*)?catch\s*[({])")
_PARAMETERS = re.compile(r"^(?:lambda\b[^:]*:|(?:async\s*)?(?:\([^()]*\)|\w+)\s*=>)\s*")
_BEFORE_BODY = re.compile(r"\blambda\b[^:]*:|=>")
_ENTERED = re.compile(r"async with [\w.]+(?=:| as )")
_AWAITED_CALL = re.compile(r"\b(?:await|async with|async for .+? in)\s+(\w+(?:\.\w+)*)\(")


def line_of(header: Header, file: int, line: int) -> str:
    """One line of a source file, without its indentation and safe to print."""
    lines = header.sources[file].lines
    return safe(lines[line - 1][:_LONGEST_LINE].strip()) if 0 < line <= len(lines) else ""


def steps_at_lines(spots: Iterable[Spot], places: Iterable[tuple[int, int]]) -> Iterator[int]:
    """The steps at the line number of any `(file, line)`. The caller has to check the file."""
    lines = {line for _, line in places}
    return compress(count(), map(lines.__contains__, map(attrgetter("line"), spots)))


def mentions(header: Header, spot: Spot, pattern: str) -> bool:
    """Whether the statement at a spot has a match for a pattern, at the start of a word."""
    text = ""
    for line in range(spot.line, spot.line + _LONGEST_STATEMENT) if spot.line else ():
        text += f" {line_of(header, spot.file, line)}"
        if sum(map(text.count, "([{")) <= sum(map(text.count, ")]}")):
            break
    return re.search(rf"\b(?:{pattern})", text) is not None


def is_with(header: Header, spot: Spot) -> bool:
    """Whether a spot is at a `with` line, to which a task comes back as it leaves the block."""
    line = header.sources[spot.file].lines[spot.line - 1 : spot.line]
    return bool(line) and line[0].lstrip().startswith(("with ", "async with "))


def is_inside_with(header: Header, spot: Spot) -> bool:
    """Whether a spot is in the block of a plain `with`, which no step marks the end of."""
    depth = _LONGEST_LINE
    for line in reversed(header.sources[spot.file].lines[: spot.line]):
        code = line.lstrip()
        if code[:1] not in "#)" and len(line) - len(code) < depth:
            if code.startswith(("with ", "def ", "async def ")):
                return code.startswith("with ")
            depth = len(line) - len(code)
    return False


def function_text(header: Header, site: tuple[int, ...]) -> str:
    """The body of the anonymous function at an `Enqueue.site`, on one line."""
    file, line, column, last_line, last_column = site
    lines = header.sources[file].lines[line - 1 : last_line]
    # A mask is not as long as its secret, so the columns beside one are off.
    if not lines or any("[masked" in each for each in lines):
        return line_of(header, file, line)
    data = [each.encode(errors="replace") for each in lines]
    data[-1] = data[-1][:last_column]
    data[0] = data[0][column:]
    text = b" ".join(each.strip() for each in data)[:_LONGEST_LINE].decode(errors="replace")
    return safe(_unbraced(_PARAMETERS.sub("", text, 1)))


def only_function_in(header: Header, spot: Spot) -> str:
    """The body of the anonymous function on a line, or nothing unless there is just one."""
    text = line_of(header, spot.file, spot.line)
    starts = [found.end() for found in _BEFORE_BODY.finditer(text)]
    if len(starts) != 1:
        return ""
    body, depth = text[starts[0] :], 0
    for at, character in enumerate(body):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or (not depth and character == ","):
            return _unbraced(body[:at])
    return _unbraced(body)


def _unbraced(body: str) -> str:
    """A function's body without the braces that JavaScript may put around it."""
    body = body.strip()
    return body[1:].removesuffix("}").strip("; ") if body[:2] in ("{", "{ ") else body


def exception_handlers(header: Header) -> dict[tuple[int, int], str]:
    """Each `except` or `catch` line, by file and line, with the classes that it names."""
    return {
        (file, number): safe((found["caught"] or "").partition(" as ")[0].strip(" ()"))
        for file, source in enumerate(header.sources)
        if "except" in source.text or "catch" in source.text
        for number, line in enumerate(source.lines, 1)
        if (found := _HANDLER.match(line))
    }


def awaited_code(header: Header, spot: Spot) -> str | None:
    """What a line awaits, if it awaits just one thing: `client.get()`, `async with lock`."""
    return _awaited_in(line_of(header, spot.file, spot.line))


@lru_cache(maxsize=1024)
def _awaited_in(text: str) -> str | None:
    calls = _AWAITED_CALL.findall(text)
    if len(calls) == 1:
        return f"{'async with ' * text.startswith('async with')}{calls[0]}()"
    return entered[0] if not calls and (entered := _ENTERED.match(text)) else None
