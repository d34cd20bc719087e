"""What tracer raises on purpose."""

from collections.abc import Iterable


class TracerError(Exception):
    """Wrong usage or unreadable input. The message names the cause and is fit to show as is."""


class CutShortWarning(UserWarning):
    """A trace's file ends early. The steps before the cut are good."""


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that a mistyped one most likely stands for, if any is near enough."""
    from difflib import get_close_matches  # Only an error needs it.

    return next(iter(get_close_matches(word, list(known), n=1, cutoff=cutoff)), None)
