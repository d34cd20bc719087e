"""Promises, after the ECMAScript specification, so that each takes the turns that it does there."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterable
from functools import partial
from types import FunctionType
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from tracer.js.callbacks import call, require_function
from tracer.js.combinations import All, AllSettled, AnyOf, Arrival, Combination, Outcome, Race
from tracer.js.errors import as_exception, as_reason
from tracer.js.reactions import Handler, Reaction, Resolver, State
from tracer.js.realm import Job, current_realm

T = TypeVar("T")
Settle: TypeAlias = Callable[..., None]
"""The type of an executor's `resolve` and `reject`."""


class Promise(Generic[T]):
    """A value that comes later. `executor(resolve, reject)` runs at once."""

    __slots__ = (
        "__weakref__",
        "_reactions",
        "_realm",
        "_serial",
        "follows",
        "made",
        "result",
        "source",
        "state",
    )

    species: ClassVar[type[Promise[Any]] | None] = None
    """`Symbol.species`: the class of the promises that `then` returns, if not this one."""
    state: State
    result: Any
    """The value or the reason, once settled."""
    source: object
    """What is expected to settle it, where known: a call, a timer or a combination."""
    follows: Promise[Any] | None
    """The promise that must settle first, since this one is chained to it or has adopted it."""
    made: tuple[str, int, str] | None
    """For a promise with an executor: the file, line and function that made it."""

    def __init__(self, executor: Handler) -> None:
        require_function(executor, "Promise")
        self._begin(None)
        maker = sys._getframe(1)
        while maker.f_back and maker.f_code.co_name == "__init__":
            maker = maker.f_back
        self.made = maker.f_code.co_filename, maker.f_lineno, maker.f_code.co_name
        realm = self._realm
        outer, realm.constructing = realm.constructing, self
        try:
            self._entrust_to(executor)
        finally:
            realm.constructing = outer

    def __hash__(self) -> int:
        """Not by its address, so that a set of promises has the same order in every run."""
        if not hasattr(self, "_serial"):
            self._serial = next(current_realm().serials)
        return self._serial.number

    def then(
        self, on_fulfilled: Handler | None = None, on_rejected: Handler | None = None
    ) -> Promise[Any]:
        return self._chain("then", on_fulfilled, on_rejected)

    def catch(self, on_rejected: Handler | None) -> Promise[Any]:
        return self._invoke_then("catch", None, on_rejected)

    def finally_(self, on_settled: Handler | None) -> Promise[T]:
        if not callable(on_settled):
            return self._invoke_then("finally", None, None)

        def wait_then(pass_on: Handler) -> Promise[T]:
            waited = _promise_of(self.species or type(self), on_settled())
            return waited._invoke_then("finally", pass_on, None)

        return self._invoke_then(
            "finally",
            lambda value: wait_then(lambda: value),
            lambda reason: wait_then(lambda: self._rethrow(reason)),
        )

    @classmethod
    def resolve(cls, value: object = None) -> Promise[Any]:
        """`value` as a promise. `await Promise.resolve(x)` is JavaScript's `await x`."""
        return _promise_of(cls, value)

    @classmethod
    def reject(cls, reason: object = None) -> Promise[Any]:
        promise, resolver = _construct(cls)
        resolver._reject(reason)
        return promise

    @classmethod
    def all(cls, values: Iterable[object]) -> Promise[list[Any]]:
        """Every value, in input order; or the first rejection, as soon as it comes."""
        return _combine(cls, All, values)

    @classmethod
    def all_settled(cls, values: Iterable[object]) -> Promise[list[Outcome]]:
        """Every outcome, in input order."""
        return _combine(cls, AllSettled, values)

    @classmethod
    def race(cls, values: Iterable[object]) -> Promise[Any]:
        """The first outcome."""
        return _combine(cls, Race, values)

    @classmethod
    def any(cls, values: Iterable[object]) -> Promise[Any]:
        """The first value; or an `AggregateError`, once all have been rejected."""
        return _combine(cls, AnyOf, values)

    def __await__(self) -> Generator[Promise[T], T, T]:
        return (yield self)

    def __repr__(self) -> str:
        if self.state == "pending":
            return "<Promise pending>"
        return f"<Promise {self.state}: {self.result!r}>"

    def _begin(self, source: object) -> None:
        self.state, self.result, self.source = "pending", None, source
        self.follows = self.made = None
        self._realm = current_realm()
        self._reactions: list[Job] = []

    def _chain(
        self, kind: str, on_fulfilled: Handler | None, on_rejected: Handler | None
    ) -> Promise[Any]:
        derived, resolver = _construct(self.species or type(self))
        derived.follows = self
        reaction = Reaction(kind, self, on_fulfilled, on_rejected, resolver)
        self._realm.observer.chained(reaction)
        self._subscribe(reaction)
        return derived

    def _invoke_then(
        self, kind: str, on_fulfilled: Handler | None, on_rejected: Handler | None
    ) -> Promise[Any]:
        """Call `then`, which a subclass may have overridden."""
        if type(self).then is Promise.then:
            return self._chain(kind, on_fulfilled, on_rejected)
        return call(self.then, on_fulfilled, on_rejected)

    def _rethrow(self, reason: object) -> None:
        """A method, so that this promise lives on as the origin of the rejection."""
        raise as_exception(reason)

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
                self._reject(reason)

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
            self._reject(as_reason(error))
            return
        if callable(then):
            self.follows = value if isinstance(value, Promise) else None
            self._realm.scheduler.enqueue("microtasks", Adoption(self, value, then))
        else:
            self._settle("fulfilled", value)

    def _reject(self, reason: object) -> None:
        self._settle("rejected", reason)

    def _settle(self, state: State, result: object) -> None:
        realm, reactions = self._realm, self._reactions
        self.state, self.result, self._reactions = state, result, []
        self.follows = None
        if realm.adopting:
            realm.adopting.pop(self, None)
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


def settles(function: object) -> object:
    """The promise whose `resolve` or `reject` this is, or None."""
    if type(function) is not FunctionType:
        return None
    if function.__globals__ is not globals() or function.__name__ not in ("resolve", "reject"):
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return cells["self"].cell_contents if "self" in cells else None


class _Functions:
    """The `resolve` and `reject` that a promise's constructor has handed out."""

    def __init__(self, resolve: Settle, reject: Settle) -> None:
        self._resolve, self._reject = partial(call, resolve), partial(call, reject)


def _construct(cls: type[Promise[Any]]) -> tuple[Promise[Any], Resolver]:
    """Make a pending promise of some class, with the means to settle it."""
    if cls is Promise:
        promise = pending()
        return promise, promise
    return _construct_with_executor(cls)


def _construct_with_executor(cls: type[Promise[Any]]) -> tuple[Promise[Any], Resolver]:
    functions: list[Settle] = []
    promise = call(cls, lambda resolve, reject: functions.extend((resolve, reject)))
    if not functions:
        raise TypeError(
            f"{cls.__name__}(executor) must call the executor, or else set `species = Promise`"
        )
    return promise, _Functions(*functions)


def _promise_of(cls: type[Promise[Any]], value: object) -> Promise[Any]:
    if type(value) is cls:
        return value
    promise, resolver = _construct(cls)
    resolver._resolve(value)
    return promise


def _combine(
    cls: type[Promise[Any]], kind: type[Combination], values: Iterable[object]
) -> Promise[Any]:
    promise, resolver = _construct_with_executor(cls)
    combination = promise.source = kind(promise, resolver)
    try:
        for value in values:
            each = cls.resolve(value)
            index = combination.add(each)
            if type(each) is Promise:
                each._subscribe(Arrival(combination, index, each))
            else:
                hear = partial(combination.hear, index)
                call(each.then, partial(hear, "fulfilled"), partial(hear, "rejected"))
    except Exception as error:
        resolver._reject(as_reason(error))
    else:
        combination.close()
    return promise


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
