"""What `tracer.js` tells whoever records it, besides what the scheduler does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracer.js.async_functions import AsyncCall
    from tracer.js.promise import Promise


class PromiseObserver:
    def started(self, call: AsyncCall) -> None:
        """An async function was called, and is about to run up to its first `await`."""

    def suspended(self, call: AsyncCall, awaited: Promise[Any]) -> None:
        """An async function reached an `await`."""

    def ended(self, call: AsyncCall, value: object, raised: bool) -> None:
        """An async function returned or raised. Its promise has yet to hear of it."""

    def settled(self, promise: Promise[Any]) -> None:
        """A promise was fulfilled or rejected. Its reactions have yet to be queued."""

    def unhandled(self, promise: Promise[Any]) -> None:
        """The microtasks have drained, and this rejected promise still has no handler."""
