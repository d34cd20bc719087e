"""The job that runs a `then` handler, and the two sides of a promise that such jobs use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias

from tracer.js.callbacks import call
from tracer.js.errors import as_reason
from tracer.js.realm import Job, Realm

State: TypeAlias = Literal["pending", "fulfilled", "rejected"]
Handler: TypeAlias = Callable[..., object]


class Readable(Protocol):
    """A promise, to those that wait for it."""

    state: State
    result: Any
    _realm: Realm


class Resolver(Protocol):
    """A promise, to those that settle it."""

    @property
    def _resolve(self) -> Callable[[object], None]: ...

    @property
    def _reject(self) -> Callable[[object], None]: ...


class Reaction(Job):
    """Gives a promise's outcome to a handler, and the handler's to the `derived` promise."""

    __slots__ = ("derived", "kind", "on_fulfilled", "on_rejected", "promise")

    def __init__(
        self,
        kind: str,
        promise: Readable,
        on_fulfilled: Handler | None,
        on_rejected: Handler | None,
        derived: Resolver,
    ) -> None:
        super().__init__(promise._realm)
        self.kind = kind
        self.promise = promise
        self.on_fulfilled = on_fulfilled
        self.on_rejected = on_rejected
        self.derived = derived

    @property
    def handler(self) -> Handler | None:
        handler = self.on_fulfilled if self.promise.state == "fulfilled" else self.on_rejected
        return handler if callable(handler) else None

    def perform(self) -> None:
        result, handler = self.promise.result, self.handler
        if handler is None and self.promise.state == "rejected":
            self.derived._reject(result)
            return
        try:
            value = result if handler is None else call(handler, result)
        except Exception as error:
            self.derived._reject(as_reason(error))
        else:
            self.derived._resolve(value)
