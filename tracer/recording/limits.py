"""How much one run may record."""

from dataclasses import dataclass

INTERRUPTED = "stopped by Ctrl-C"
READER_LEFT = "stopped because its output was closed"


@dataclass(frozen=True)
class Limits:
    """Each is set by the flag `--max-NAME`, but for `--last`."""

    steps: int | None = None
    """Where a run is stopped. By default a run is stopped only if it shows no sign of ending."""
    tasks: int = 250_000
    """asyncio tasks that may be unfinished at one time in a sealed run."""
    items: int = 2_000_000
    """A value that is first seen with more items, nested ones included, is cut."""
    text: int = 2_000
    """Longer strings and bytes are cut."""
    depth: int = 20
    """Tuples that nest deeper are cut."""
    output: int | None = None
    """Bytes that the program may print."""
    source: int = 2_000_000
    """Bytes in one source file."""
    last: int = 1_000_000
    """How many of its latest steps a recording keeps."""
