"""Times, counts and a program's own text, each as one line that is safe to print."""

MOST_CHARACTERS_PER_CELL = 4
"""Combining characters take no room, so a width alone does not bound the length of a text."""
_JOINERS = "\u200c\u200d"


def safe(text: str) -> str:
    """Control characters, newlines among them, become their escapes: `\\x1b`, `\\n`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else repr(c)[1:-1] for c in text)


def width_of(text: str) -> int:
    """How many cells of a terminal a safe text takes."""
    if text.isascii() or _is_narrow(text):
        return len(text)
    from rich.cells import cell_len  # Most commands never need it.

    return cell_len(text)


def fitting(text: str, width: int) -> str:
    """The longest start of a safe text that fits in `width` cells."""
    text = text[: max(width, 0) * MOST_CHARACTERS_PER_CELL]
    if _is_narrow(text):
        return text[:width]
    from rich.cells import chop_cells

    return (chop_cells(text, width) or [text])[0]


def clip(text: str, width: int) -> str:
    """A safe text in at most `width` cells, with a mark if it is cut."""
    if len(text) <= width and (text.isascii() or _is_narrow(text)):
        return text
    if fitting(text, width) == text:
        return text
    return fitting(text, width - 1) + "…" if width > 0 else ""


def _is_narrow(text: str) -> bool:
    return text.isascii() or text.replace("…", "").isascii()


def seconds(nanoseconds: int) -> str:
    """A duration in seconds, exact and with no trailing zeros: `12s`, `0.25s`."""
    whole, part = divmod(abs(nanoseconds), 10**9)
    return f"{'-' * (nanoseconds < 0)}{whole}.{part:09}".rstrip("0").rstrip(".") + "s"


def count(number: int, noun: str) -> str:
    """A number with its noun: `1 turn`, `1,000 turns`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def indefinite(noun: str) -> str:
    """A noun with its article: `a lock`, `an event`."""
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"
