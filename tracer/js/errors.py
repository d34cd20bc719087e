"""Converts between JavaScript's reasons, which may be any value, and Python's exceptions."""


class Rejection(Exception):
    """Carries a reason that Python cannot raise. `raise Rejection(42)` is `throw 42`."""

    def __init__(self, reason: object) -> None:
        super().__init__(reason)
        self.reason = reason


class AggregateError(Exception):
    """Every promise given to `Promise.any` was rejected, with these `errors`."""

    def __init__(self, errors: list[object]) -> None:
        super().__init__("All promises were rejected")
        self.errors = errors


def as_exception(reason: object) -> Exception:
    # A coroutine would turn StopIteration into a RuntimeError.
    if isinstance(reason, Exception) and not isinstance(reason, StopIteration):
        return reason
    return Rejection(reason)


def as_reason(error: Exception) -> object:
    return error.reason if type(error) is Rejection else error
