"""`async function*`: each request for a value gets a promise, and takes Node's turns."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Awaitable, Callable
from types import AsyncGeneratorType, CoroutineType
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar, cast

from tracer.js.async_calls import AsyncCall
from tracer.js.errors import as_exception
from tracer.js.promise import Promise

T = TypeVar("T")
Method: TypeAlias = Literal["next", "return", "throw"]


class IteratorResult(dict[str, Any]):
    """The answer to a request. As in JavaScript, `result.value` is `result["value"]`."""

    value = property(lambda self: self["value"])
    done = property(lambda self: self["done"])


class AsyncGenerator(Generic[T]):
    """Drives a Python async generator. Its requests wait in a queue, and run one at a time."""

    def __init__(self, generator: AsyncGeneratorType[T, Any]) -> None:
        self._generator = generator
        self._requests: deque[Request] = deque()
        self._has_started = self._is_starting_requests = False

    def next(self, value: object = None) -> Promise[IteratorResult]:
        return self._request("next", value)

    def return_(self, value: object = None) -> Promise[IteratorResult]:
        """End the generator at its `yield`, which runs its `finally` blocks."""
        return self._request("return", value)

    def throw(self, reason: object = None) -> Promise[IteratorResult]:
        return self._request("throw", reason)

    # Python's names for the same three.

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[T]:
        return _value_of(self.next())

    def asend(self, value: object) -> Awaitable[T]:
        return _value_of(self.next(value))

    def athrow(self, error: object) -> Awaitable[T]:
        return _value_of(self.throw(error))

    aclose = return_

    def _request(self, method: Method, value: object) -> Promise[IteratorResult]:
        coroutine = cast("CoroutineType[Any, Any, Any]", self._serve(method, value))
        coroutine.__name__ = self._generator.__name__
        request = Request(coroutine, self._request_ended)
        if self._requests:
            request.promise.follows = self._requests[-1].promise
        self._requests.append(request)
        if len(self._requests) == 1:
            self._start_requests()
        return request.promise

    def _request_ended(self) -> None:
        self._requests.popleft()
        self._start_requests()

    def _start_requests(self) -> None:
        """Start requests until one waits. It is a loop, since thousands may end at once."""
        if self._is_starting_requests:
            return
        self._is_starting_requests = True
        try:
            while self._requests and not self._requests[0].awaited:
                self._requests[0].promise.follows = None
                self._requests[0].start()
        finally:
            self._is_starting_requests = False

    async def _serve(self, method: Method, value: object) -> IteratorResult:
        generator, error = self._generator, None
        if method == "throw":
            error = as_exception(value)
        elif method == "return":
            try:
                value = await Promise.resolve(value)
            except Exception as rejection:
                error = rejection
        if generator.ag_frame is None:
            if error is not None:
                raise error
            return IteratorResult(value=value if method == "return" else None, done=True)
        try:
            if error is None and method == "next":
                yielded = await self._resume(generator.asend, value if self._has_started else None)
            else:
                thrown = GeneratorExit() if error is None else error
                yielded = await self._resume(generator.athrow, thrown)
            while True:
                try:  # `yield` awaits its value, and a rejection comes up at that `yield`.
                    return IteratorResult(value=await Promise.resolve(yielded), done=False)
                except Exception as rejection:
                    error = rejection
                yielded = await generator.athrow(error)
        except StopAsyncIteration:
            return IteratorResult(value=None, done=True)
        except GeneratorExit:
            return IteratorResult(value=value if method == "return" else None, done=True)

    def _resume(self, method: Callable[[Any], Awaitable[T]], argument: object) -> Awaitable[T]:
        if self._has_started:
            return method(argument)
        # Python takes a generator's finalizer from these hooks at its first use. With one that
        # does nothing, a dropped generator never runs its `finally` blocks, as in JavaScript.
        self._has_started, hooks = True, sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda _: None)
        try:
            return method(argument)
        finally:
            sys.set_asyncgen_hooks(*hooks)


class Request(AsyncCall):
    """One call of a generator's `next`, `return_` or `throw`."""

    __slots__ = ("_ended",)

    def __init__(self, coroutine: CoroutineType[Any, Any, Any], ended: Callable[[], None]) -> None:
        super().__init__(coroutine)
        self._ended = ended

    def _end(self, value: object, raised: bool) -> None:
        super()._end(value, raised)
        self._ended()


async def _value_of(request: Promise[IteratorResult]) -> Any:
    if (result := await request).done:
        raise StopAsyncIteration
    return result.value
