"""Makes a test's function-scoped fixtures inside a run, so that they share its clock and loop.

pytest has no public way to set a test up twice. All that this needs of its internals is here.
"""

import inspect
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from _pytest.tmpdir import tmppath_result_key

Finish = Callable[[Coroutine[Any, Any, Any]], Any]


class Fixtures:
    def __init__(self, item: pytest.Function) -> None:
        self._item = item
        self._definitions = item._fixtureinfo.name2fixturedefs
        self._own = [d for ds in self._definitions.values() for d in ds if d.scope == "function"]

    @property
    def homes(self) -> list[str]:
        """The modules that define them."""
        return [d.func.__module__ for ds in self._definitions.values() for d in ds]

    def set_up_shared(self) -> None:
        """Those of a wider scope outlive the run, so they are made before it."""
        for name in self._item.fixturenames:
            if (definitions := self._definitions.get(name)) and definitions[-1] not in self._own:
                self._item.funcargs[name] = self._item._request.getfixturevalue(name)

    def renew(self) -> None:
        """Get ready for another run. A method gets a new `self`."""
        item = self._item
        item._initrequest()
        item._obj = None
        vars(item).pop("_instance", None)
        item.stash.setdefault(tmppath_result_key, {})
        item.session._setupstate.setup(item)

    def set_up(self, finish: Finish) -> dict[str, object]:
        """Give the test's arguments. `finish` runs a coroutine on the test's loop."""
        item = self._item
        with self._synchronous(finish):
            item._request._fillfixtures()
        return {name: item.funcargs[name] for name in item._fixtureinfo.argnames}

    def tear_down(self) -> None:
        self._item.session._setupstate.teardown_exact(self._item.parent)  # type: ignore[arg-type]

    @contextmanager
    def _synchronous(self, finish: Finish) -> Iterator[None]:
        """No other plugin sees an async fixture, so none starts a loop of its own for it."""
        with pytest.MonkeyPatch.context() as patch:
            for definition in self._own:
                function = self._bound(definition.func)
                if inspect.isasyncgenfunction(function):
                    patch.setattr(definition, "func", _yielding(function, finish))
                elif inspect.iscoroutinefunction(function):
                    patch.setattr(definition, "func", _returning(function, finish))
            yield

    def _bound(self, function: Any) -> Any:
        """A fixture in a test class gets the same `self` as the test."""
        instance = self._item.instance
        if inspect.ismethod(function) and isinstance(instance, type(function.__self__)):
            return function.__func__.__get__(instance)
        return function


def _returning(function: Any, finish: Finish) -> Callable[..., object]:
    return lambda **arguments: finish(function(**arguments))


def _yielding(function: Any, finish: Finish) -> Callable[..., Iterator[object]]:
    def fixture(**arguments: object) -> Iterator[object]:
        generator = function(**arguments)

        async def advance() -> object:
            return await anext(generator, None)

        advance.__name__ = advance.__qualname__ = function.__name__  # This names its task.
        yield finish(advance())
        finish(advance())

    return fixture
