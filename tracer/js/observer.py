"""The hooks through which `tracer.js` reports promises and async calls to a recorder."""

from typing import Any


class PromiseObserver:
    """Each `call` is an `AsyncCall`, and each `promise` a `Promise`."""

    def started(self, call: Any) -> None:
        """An async function was called, and is about to run up to its first `await`."""

    def suspended(self, call: Any, awaited: Any) -> None:
        """An async function reached an `await`."""

    def ended(self, call: Any, value: object, raised: bool) -> None:
        """An async function returned or raised. Its promise has yet to hear of it."""

    def chained(self, reaction: Any) -> None:
        """`then`, `catch` or `finally_` was called, and made this job for later."""

    def settled(self, promise: Any) -> None:
        """A promise was fulfilled or rejected. Its reactions have yet to be queued."""

    def unhandled(self, promise: Any) -> None:
        """The microtasks have drained, and this rejected promise still has no handler."""
