"""Promises, after the ECMAScript specification, so that each takes the turns that it does there."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from tracer.js.callbacks import call, require_function
from tracer.js.combinations import All, AllSettled, AnyOf, Combination, Outcome, Race
from tracer.js.errors import as_exception, as_reason
from tracer.js.realm import Job, current_realm

T = TypeVar("T")
State: TypeAlias = Literal["pending", "fulfilled", "rejected"]
Handler: TypeAlias = Callable[..., object]
Settle: TypeAlias = Callable[..., None]
"""The type of an executor's `resolve` and `reject`."""


class Promise(Generic[T]):
    """A value that comes later. `executor(resolve, reject)` runs at once."""

    __slots__ = ("__weakref__", "_reactions", "_realm", "result", "source", "state")

    state: State
    result: Any
    """The value or the reason, once settled."""
    source: object
    """What is expected to settle it, where known: a call, a timer or a combination."""

    def __init__(self, executor: Handler) -> None:
        require_function(executor, "Promise")
        self._begin(None)
        realm = self._realm
        outer, realm.constructing = realm.constructing, self
        try:
            self._entrust_to(executor)
        finally:
            realm.constructing = outer

    def then(
        self, on_fulfilled: Handler | None = None, on_rejected: Handler | None = None
    ) -> Promise[Any]:
        return self._chain("then", on_fulfilled, on_rejected)

    def catch(self, on_rejected: Handler | None) -> Promise[Any]:
        return self._chain("catch", None, on_rejected)

    def finally_(self, on_settled: Handler | None) -> Promise[T]:
        if not callable(on_settled):
            return self._chain("finally", None, None)

        def wait_then_pass_on() -> Promise[T]:
            return Promise.resolve(on_settled())._chain("finally", pass_on, None)

        def pass_on() -> object:
            if self.state == "rejected":
                raise as_exception(self.result)
            return self.result

        return self._chain("finally", wait_then_pass_on, wait_then_pass_on)

    @staticmethod
    def resolve(value: object = None) -> Promise[Any]:
        """`value` as a promise. `await Promise.resolve(x)` is JavaScript's `await x`."""
        if isinstance(value, Promise):
            return value
        promise = pending()
        promise._resolve(value)
        return promise

    @staticmethod
    def reject(reason: object = None) -> Promise[Any]:
        promise = pending()
        promise._settle("rejected", reason)
        return promise

    @staticmethod
    def all(values: Iterable[object]) -> Promise[list[Any]]:
        """Every value, in input order; or the first rejection, as soon as it comes."""
        return _combine(All, values)

    @staticmethod
    def all_settled(values: Iterable[object]) -> Promise[list[Outcome]]:
        """Every outcome, in input order."""
        return _combine(AllSettled, values)

    @staticmethod
    def race(values: Iterable[object]) -> Promise[Any]:
        """The first outcome."""
        return _combine(Race, values)

    @staticmethod
    def any(values: Iterable[object]) -> Promise[Any]:
        """The first value; or an `AggregateError`, once all have been rejected."""
        return _combine(AnyOf, values)

    def __await__(self) -> Generator[Promise[T], T, T]:
        return (yield self)

    def __repr__(self) -> str:
        if self.state == "pending":
            return "<Promise pending>"
        return f"<Promise {self.state}: {self.result!r}>"

    def _begin(self, source: object) -> None:
        self.state, self.result, self.source = "pending", None, source
        self._realm = current_realm()
        self._reactions: list[Job] = []

    def _chain(
        self, kind: str, on_fulfilled: Handler | None, on_rejected: Handler | None
    ) -> Promise[Any]:
        derived = pending()
        self._subscribe(Reaction(kind, self, on_fulfilled, on_rejected, derived))
        return derived

    def _subscribe(self, job: Job) -> None:
        """Queue `job` as a microtask once this promise has settled."""
        if self.state == "pending":
            self._reactions.append(job)
        else:
            self._realm.rejected.pop(self, None)
            self._realm.scheduler.enqueue("microtasks", job)

    def _entrust_to(self, executor: Handler) -> None:
        """Hand out a `resolve` and a `reject`, of which only the first call counts."""
        used = False

        def resolve(value: object = None) -> None:
            nonlocal used
            if not used:
                used = True
                self._resolve(value)

        def reject(reason: object = None) -> None:
            nonlocal used
            if not used:
                used = True
                self._settle("rejected", reason)

        try:
            call(executor, resolve, reject)
        except Exception as error:
            reject(as_reason(error))

    def _resolve(self, value: object) -> None:
        """Fulfil with a plain value, or start to follow a thenable."""
        try:
            if value is self:
                raise TypeError("a promise cannot be resolved with itself")
            then = None if isinstance(value, type) else getattr(value, "then", None)
        except Exception as error:
            self._settle("rejected", as_reason(error))
            return
        if callable(then):
            self._realm.scheduler.enqueue("microtasks", Adoption(self, value, then))
        else:
            self._settle("fulfilled", value)

    def _settle(self, state: State, result: object) -> None:
        realm, reactions = self._realm, self._reactions
        self.state, self.result, self._reactions = state, result, []
        realm.observer.settled(self)
        if state == "rejected" and not reactions:
            realm.rejected[self] = None
        for job in reactions:
            realm.scheduler.enqueue("microtasks", job)


def pending(source: object = None) -> Promise[Any]:
    """A promise with no executor, for its maker to settle."""
    promise: Promise[Any] = Promise.__new__(Promise)
    promise._begin(source)
    return promise


def _combine(kind: type[Combination], values: Iterable[object]) -> Promise[Any]:
    promise = pending()
    combination = promise.source = kind(promise)
    try:
        for value in values:
            combination.add(Promise.resolve(value))
    except Exception as error:
        promise._settle("rejected", as_reason(error))
    else:
        combination.finish_if_complete()
    return promise


class Reaction(Job):
    """Gives a promise's outcome to a handler, and the handler's to the `derived` promise."""

    __slots__ = ("derived", "kind", "on_fulfilled", "on_rejected", "promise")

    def __init__(
        self,
        kind: str,
        promise: Promise[Any],
        on_fulfilled: Handler | None,
        on_rejected: Handler | None,
        derived: Promise[Any],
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
            self.derived._settle("rejected", result)
            return
        try:
            value = result if handler is None else call(handler, result)
        except Exception as error:
            self.derived._settle("rejected", as_reason(error))
        else:
            self.derived._resolve(value)


class Adoption(Job):
    """The extra turn in which a promise subscribes to the thenable that it was resolved with."""

    __slots__ = ("promise", "then", "thenable")

    def __init__(self, promise: Promise[Any], thenable: object, then: Handler) -> None:
        super().__init__(promise._realm)
        self.promise = promise
        self.thenable = thenable
        self.then = then

    def perform(self) -> None:
        if type(self.thenable) is Promise:
            self.thenable._subscribe(Reaction("adopt", self.thenable, None, None, self.promise))
        else:
            self.promise._entrust_to(self.then)
