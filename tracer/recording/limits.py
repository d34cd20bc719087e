"""How much one run may record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Each can be raised by the flag `--max-NAME`."""

    steps: int = 5_000_000
    tasks: int = 250_000
    """asyncio tasks that may be unfinished at one time."""
    items: int = 2_000_000
    """A value that is first seen with more items, nested ones included, is cut."""
    text: int = 2_000
    """Longer strings and bytes are cut."""
    depth: int = 20
    """Tuples that nest deeper are cut."""
    output: int = 50_000_000
    """Bytes that the program may print."""
    source: int = 2_000_000
    """Bytes in one source file."""
