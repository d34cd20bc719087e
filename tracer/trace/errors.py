"""The one error that tracer raises on purpose."""


class TracerError(Exception):
    """Wrong usage or unreadable input. The message names the cause and is fit to show as is."""
