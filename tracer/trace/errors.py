"""What tracer raises on purpose."""


class TracerError(Exception):
    """Wrong usage or unreadable input. The message names the cause and is fit to show as is."""


class CutShortWarning(UserWarning):
    """A trace's file ends early. The steps before the cut are good."""
