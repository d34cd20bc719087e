"""What a file must satisfy, beyond its types, for views to rely on it. See also `indexing`."""

from itertools import accumulate

from tracer.trace.header import Header

_DEEPEST = 100
"""How many tuples or batches may lie inside each other. Views walk them by recursion."""

_NESTING = 2 * _DEEPEST + 6  # Each is two arrays deep, inside those of the step itself.
_ALL_BUT_OPENINGS = bytes(set(range(256)) - set(b"[\n"))
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]"))
_UP_AND_DOWN = bytes.maketrans(b"[]", b"\x01\xff")


def check_header(header: Header) -> None:
    """Raise ValueError if the header refers to a file or a step that cannot exist."""
    if not header.sources:
        raise ValueError("it has no source")
    if any(function.file not in range(len(header.sources)) for function in header.functions):
        raise ValueError("a function is in a file that it lacks")
    counts = header.missing, header.dropped, header.checkpoint
    if any(f.step < 0 for f in header.findings) or any(n not in range(2**63) for n in counts):
        raise ValueError("a step's number is out of range")


def nests_too_deeply(lines: bytes) -> bool:
    """Whether any line's JSON arrays nest past the limit. Few have brackets enough to parse."""
    brackets = lines.translate(None, _ALL_BUT_OPENINGS)
    return b"[" * _NESTING in brackets and any(
        line.count(b"[") >= _NESTING and _depth(line) > _NESTING for line in lines.split(b"\n")
    )


def _depth(line: bytes) -> int:
    pieces = line.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')
    outside_strings = b"".join(pieces[::2])
    moves = memoryview(outside_strings.translate(_UP_AND_DOWN, _ALL_BUT_BRACKETS)).cast("b")
    return max(accumulate(moves), default=0)
