"""How large a saved trace may be."""

from msgspec import Struct


class FileLimits(Struct, frozen=True):
    """A file past one of these limits is refused. Each is raised by the flag `--max-trace-NAME`."""

    size: int = 500_000_000
    """Bytes, after decompression."""
    line: int = 100_000_000
    """Bytes in one line."""
    steps: int = 10_000_000
